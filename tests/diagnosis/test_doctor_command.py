import json
import subprocess

import pytest

from tests.report.records import run_record
from tests.scan.installs import bundling_package, report_of
from tests.support.commands import PYTHON, run, unspin
from tests.support.waiting import wait_for
from unspin.diagnosis import doctor
from unspin.errors import UnspinError
from unspin.record.model import PoolUse
from unspin.system import procfs


@pytest.mark.parametrize(("level", "status"), [("error", 0), ("warning", 1), ("info", 1)])
def test_fail_on_sets_the_exit_status(tmp_path, level, status):
    result = unspin("doctor", "--site-packages", tmp_path, "--fail-on", level, env={"OMP_NUM_THREADS": ""}, check=False)
    assert result.returncode == status


def test_a_saved_record_is_judged_the_same_elsewhere(tmp_path):
    site, saved = tmp_path / "site", tmp_path / "record.json"
    bundling_package(site, "alpha", "libomp.so")
    bundling_package(site, "beta", "libiomp5.so")
    first = report_of("--site-packages", site, "--save", saved, env={"OMP_NUM_THREADS": "many"})
    site.rename(tmp_path / "gone")
    assert len(first["findings"]) == 2
    assert report_of("--record", saved) == first


@pytest.mark.parametrize(("script", "status"), [("true", 0), ("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_commands_output_and_status_are_kept(script, status):
    result = unspin("doctor", "--", "sh", "-c", f"echo hello; {script}", check=False)
    assert result.returncode == status
    assert result.stdout.startswith("hello\ncommand")


def test_json_on_stdout_is_not_mixed_with_the_commands_output():
    result = unspin("doctor", "--format", "json", "--", "echo", "hello")
    assert json.loads(result.stdout)["findings"] == []
    assert result.stderr == "hello\n"


def test_stopping_at_the_duration_is_no_failure():
    assert "stopped at the time limit" in unspin("doctor", "--duration", "0.3", "--", "sleep", "60").stdout


def test_watches_a_running_process():
    with subprocess.Popen(["sleep", "600"]) as process:
        try:
            wait_for(lambda: procfs.command(process.pid))  # Popen returns before the exec is complete
            report = report_of("--pid", process.pid, "--duration", "0.3")
        finally:
            process.kill()
    assert report["record"]["run"]["command"] == ["sleep", "600"]


def test_the_scan_imports_nothing_that_starts_a_pool():
    program = "import sys, unspin.diagnosis as d; str(d.doctor(python=sys.executable)); print(*sys.modules)"
    assert not {"numpy", "threadpoolctl", "torch"} & set(run(PYTHON, "-c", program).stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pid", "1", "--python", "python"], "one thing at a time"),
        (["--duration", "1"], "needs a command or --pid"),
        (["--duration", "nan", "--", "touch", "ran"], "above 0"),
        (["--output", "missing/report.html", "--", "touch", "ran"], "there is no folder missing"),
        (["--save", ".", "--", "touch", "ran"], "it is a folder"),
        (["--save", "same", "--output", "same", "--", "touch", "ran"], "would overwrite"),
        (["--record", "r.json", "--output", "r.json"], "would overwrite"),
        (["--record", "r.json"], "cannot read r.json"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, arguments, message):
    result = unspin("doctor", *arguments, cwd=tmp_path, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_report_that_cannot_be_written_is_printed(tmp_path):
    result = unspin("doctor", "--site-packages", tmp_path, "--output", "/dev/full", check=False)
    assert "No threading fault" in result.stdout
    assert "No space left" in result.stderr


def test_a_fix_names_the_watched_command_unless_redacted():
    record = run_record("my job")
    record.processes[0].pools[0] = PoolUse(
        pool="gnu-openmp", library="libgomp.so.1", peak_threads=3, created=9000, short_lived=9000
    )
    record.processes[0].sites[0].team_min, record.processes[0].sites[0].team_max = 2, 4
    diagnosis = doctor(record=record)
    assert "unspin run '/home/my job/my job' '--key=my job'" in diagnosis.findings[0].fix
    assert "unspin run YOUR_COMMAND" in diagnosis.redacted().findings[0].fix


def test_the_function_wants_a_command_as_words():
    with pytest.raises(UnspinError, match="list of words"):
        doctor("python train.py")
