"""A full or closed output is a one-line error and status 2, whatever the command."""

import json
import os
import subprocess

import pytest

from tests.report.records import run_record
from tests.support.commands import UNSPIN, clean_environment, run, unspin
from unspin.record.storage import save_record

heavy = pytest.mark.heavy
CAUSES = {">/dev/full": "No space left on device", ">&-": "it is closed"}
COMMANDS = [
    "--help",
    "--version",
    "run --help",
    "run --dry-run true",
    "budget --format json",
    "env --cpus 2",
    "explain",
    "status",
    "top --interval 0.1 $$",
    "diff record.json record.json",
    "doctor --format json -- true",
    *(f"doctor --record record.json --format {name}" for name in ("text", "markdown", "html")),
    "verify --quick --repeats 2 -- echo 1",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_record(run_record(OMP_NUM_THREAD="2"), "record.json")


def in_a_shell(line, before=":", **options):
    return run("sh", "-c", f'{before}; "$0" {line}', UNSPIN, check=False, **options)


def assert_refused(result, cause):
    assert result.returncode == 2
    assert all(line.startswith("unspin: ") for line in result.stderr.splitlines())
    assert result.stderr.count("cannot write") == 1
    assert result.stderr.endswith(f"unspin: cannot write to standard output: {cause}\n")


@pytest.mark.parametrize("redirection", CAUSES)
@pytest.mark.parametrize("command", ["budget", *(pytest.param(each, marks=heavy) for each in COMMANDS)])
def test_an_unusable_output_is_named(command, redirection):
    assert_refused(in_a_shell(f"{command} {redirection}"), CAUSES[redirection])


def test_a_pipe_whose_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = subprocess.run(
            [UNSPIN, "budget"], stdout=pipe, stderr=subprocess.PIPE, text=True, env=clean_environment(), timeout=60
        )
    assert_refused(result, "Broken pipe")


@heavy
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_disk_that_fills_part_of_the_way(unbuffered):
    result = in_a_shell("explain --format markdown >rules", "ulimit -f 1", env={"PYTHONUNBUFFERED": unbuffered})
    assert_refused(result, "File too large")


@heavy
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "<&- 2>&-"])
def test_lost_messages_change_no_result(redirection):
    result = in_a_shell(f"verify --quick --repeats 2 --format json -- echo 1 {redirection}")
    assert (result.returncode, json.loads(result.stdout)["command"]) == (0, ["echo", "1"])
    for mistake in ("doctor --record missing", "doctor --nonsense", "run --config missing true"):
        assert in_a_shell(f"{mistake} {redirection}").returncode == 2


@heavy
def test_files_are_written_although_the_output_is_closed():
    assert in_a_shell("doctor -o report.json --save saved.json -- true <&- >&- 2>&-").returncode == 0
    assert unspin("doctor", "--record", "saved.json").stdout
    with open("report.json") as report:
        assert json.load(report)["record"]["run"]["command"] == ["true"]


@heavy
@pytest.mark.parametrize("flags", ["", "--keep-openblas", "--stats stats.json", "--stats /dev/full"])
def test_run_leaves_the_programs_streams_and_status_alone(flags):
    program = "sh -c 'test ! -e /proc/$$/fd/1 && test ! -e /proc/$$/fd/0 && exit 7'"
    assert in_a_shell(f"run {flags} {program} <&- >&- 2>/dev/full").returncode == 7


@heavy
@pytest.mark.parametrize(
    "command",
    [
        "doctor --record record.json --save earlier",
        "doctor --record record.json -o earlier",
        "run --stats earlier true",
    ],
)
def test_a_failed_write_leaves_the_earlier_file(command, tmp_path):
    (tmp_path / "earlier").write_text("precious")
    # Only the soft limit, and only now: the counters of --stats are a file too.
    command = command.replace("true", "sh -c 'prlimit --fsize=20: --pid $PPID'")
    result = in_a_shell(command, ":" if "--stats" in command else "prlimit --fsize=20: --pid $$")
    assert result.returncode == 2
    assert "unspin: cannot write earlier: File too large" in result.stderr
    assert (tmp_path / "earlier").read_text() == "precious"
    assert sorted(os.listdir()) == ["earlier", "record.json"]


@heavy
def test_no_room_for_the_counters_is_named():
    result = in_a_shell("run -q --stats stats.json true", "ulimit -f 1")
    assert result.returncode == 2
    assert result.stderr == "unspin: cannot write the file of the runtime's counters: File too large\n"


@heavy
def test_a_record_can_go_to_a_redirected_output(tmp_path):
    (tmp_path / "log").write_text("before\n")
    assert in_a_shell("doctor --record record.json -o /dev/null --save /dev/stdout >>log").returncode == 0
    before, saved = (tmp_path / "log").read_text().splitlines()
    assert (before, json.loads(saved)) == ("before", json.loads((tmp_path / "record.json").read_text()))
