"""The program stays the user's."""

import signal
import subprocess

import pytest

from tests.support.commands import PYTHON, UNSPIN, clean_environment, run, unspin

# The launcher has a quick parser for everyday forms, and Click's for the rest.
both_parsers = pytest.mark.parametrize("flag", ["--keep-threads", "--threads=1"])


def environment_under(*launcher, **options):
    return dict(entry.split("=", 1) for entry in run(*launcher, "env", "-0", **options).stdout.split("\0")[:-1])


@both_parsers
def test_streams_and_exit_status_are_the_programs(flag):
    result = unspin("run", flag, "sh", "-c", "cat; echo own >&2; exit 42", input="line\n", check=False)
    ours, theirs = result.stderr.splitlines()
    assert (result.returncode, result.stdout, theirs) == (42, "line\n", "own")
    assert ours.startswith("unspin: adaptive OpenMP runtime")


@both_parsers
def test_arguments_arrive_as_they_were_given(flag):
    arguments = ["--help", "--", "", "a b", "--threads", "$HOME", "é"]
    assert unspin("run", flag, "printf", "[%s]", *arguments).stdout == "".join(f"[{word}]" for word in arguments)


def test_the_program_has_the_launchers_pid_and_gets_its_signals():
    command = [UNSPIN, "run", "-q", "sh", "-c", "echo $$; read line"]
    with subprocess.Popen(command, env=clean_environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert int(process.stdout.readline()) == process.pid
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM


@pytest.mark.parametrize("setup", [":", "trap '' INT HUP"])
def test_ignored_and_blocked_signals_are_as_without_the_launcher(setup):
    def dispositions(*launcher):
        show = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
        return run("sh", "-c", f'{setup}; exec "$@"', "sh", *launcher, *show).stdout

    assert dispositions(UNSPIN, "run") == dispositions()


def test_inherited_descriptors_stay_and_none_is_added():
    def descriptors(*launcher):
        return run("sh", "-c", 'exec "$@" 7</dev/null', "sh", *launcher, "ls", "/proc/self/fd").stdout.split()

    assert descriptors(UNSPIN, "run") == descriptors()


def test_closed_streams_do_not_stop_the_program():
    assert run("sh", "-c", '"$0" run sh -c "exit 9" <&- >&- 2>&-', UNSPIN, check=False).returncode == 9


def test_a_deleted_working_folder_does_not_stop_the_program(tmp_path):
    (tmp_path / "gone").mkdir()
    assert run("sh", "-c", 'cd gone; rmdir ../gone; "$0" run echo ran', UNSPIN, cwd=tmp_path).stdout == "ran\n"


@pytest.mark.parametrize("launcher", [[UNSPIN, "run"], [UNSPIN, "run", UNSPIN, "run"]], ids=len)
@pytest.mark.parametrize("preload", [None, "", "libm.so.6 libdl.so.2:"])
def test_only_unspins_own_variables_are_added(launcher, preload):
    env = {"LANG": "C", "LC_ALL": "", "LC_CTYPE": "POSIX"}
    env |= {} if preload is None else {"LD_PRELOAD": preload, "PYTHONPATH": preload}
    before, after = environment_under(env=env), environment_under(*launcher, env=env)
    assert {name: value for name, value in after.items() if not name.startswith("UNSPIN_")} == before


def test_disable_turns_everything_off_even_inside_a_launch(tmp_path):
    (tmp_path / "unspin.toml").write_text("not [ TOML")
    disabled = ["env", "UNSPIN_DISABLE=1"]
    inside = environment_under(UNSPIN, "run", "--no-config", *disabled, UNSPIN, "run", "--threads", "3", cwd=tmp_path)
    assert inside == environment_under(*disabled, cwd=tmp_path)
    assert run(*disabled, UNSPIN, "run", "true").stderr == ""


@pytest.mark.parametrize("name", ["OMP_DYNAMIC", "KMP_DUPLICATE_LIB_OK"])
def test_a_setting_that_corrupts_results_stays_with_a_warning(name):
    result = unspin("run", "--quiet", "printenv", name, env={name: "TRUE"})
    assert result.stdout == "TRUE\n"
    assert result.stderr.startswith(f"unspin: warning: {name}=TRUE")


def test_the_users_own_idle_settings_win():
    environ = environment_under(UNSPIN, "run", env={"OPENBLAS_THREAD_TIMEOUT": 25, "OMP_WAIT_POLICY": "active"})
    assert (environ["OPENBLAS_THREAD_TIMEOUT"], environ.get("KMP_BLOCKTIME")) == ("25", None)


def test_quiet_prints_nothing():
    assert unspin("run", "--quiet", "true").stderr == ""


def test_a_dry_run_gives_reasons_and_runs_nothing(tmp_path):
    plan = unspin("run", "--dry-run", "touch", tmp_path / "ran", env={"MKL_NUM_THREADS": 3}).stdout
    assert "OPENBLAS_THREAD_TIMEOUT=16: OpenBLAS's idle threads" in plan
    assert "MKL_NUM_THREADS=3 stays, and sizes MKL, PyTorch" in plan
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--threads", "0", "true"],
        ["--threads", "x", "true"],
        ["--workers", "-1", "true"],
        ["--threads", "2", "--keep-threads", "true"],
        ["--workers", "2", "--keep-threads", "true"],
        ["--thread", "2", "true"],
    ],
)
def test_a_wrong_command_line_is_refused(arguments):
    result = unspin("run", *arguments, check=False)
    assert result.returncode == 2
    assert "Error: " in result.stderr


def test_a_plain_launch_imports_nothing_slow(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\ndependencies = ["unspin"]\n[tool.ruff]\n')
    report = run(PYTHON, "-X", "importtime", UNSPIN, "run", "true", cwd=tmp_path).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "unspin.plan.config" in imported
    assert imported.isdisjoint({"click", "tomllib", "json", "dataclasses", "numpy", "subprocess", "unspin.catalog"})
