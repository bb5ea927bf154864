"""`unspin doctor -- COMMAND`: what it sees, however the command ends."""

import contextlib
import os
import signal
import sys

import psutil
import pytest

from tests.observe.support import (
    PASSIVE,
    asleep,
    doctor,
    habit,
    needs_two_cpus,
    observe,
    plugin,
    pool_of,
    program,
    running,
    seen,
)
from tests.support.commands import PYTHON, UNSPIN, unspin
from tests.support.waiting import wait_for
from unspin.errors import UnspinError
from unspin.observe import observe_command
from unspin.observe.layout import MAX_SLOTS
from unspin.observe.tree import MAX_KEPT_PROCESSES
from unspin.record.storage import encode_record, load_record

# Not merely waiting for a worker that is slow to start.
IN_ITS_SLEEP = asleep(name="habits", awaits="timer")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_streams_and_exit_status_stay_the_commands():
    record, result = doctor("--", "sh", "-c", "cat; echo problem >&2; exit 7", input="text")
    assert (result.stdout, result.stderr.splitlines()[0], result.returncode) == ("text", "problem", 7)
    assert (record.run.ending, record.run.exit_code) == ("exited", 7)


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_counters_outlive_a_crash(number):
    record = observe("sh", "-c", f'ulimit -c 0; exec "$0" crash {number}', program())
    assert (record.run.ending, record.run.signal) == ("signalled", number.name)
    assert record.processes[0].sites[0].calls == 1


def test_the_duration_ends_the_command():
    record, result = doctor("--duration", 0.2, "--", "sleep", 1000)
    assert (record.run.ending, record.run.signal, result.returncode) == ("stopped", "SIGTERM", 0)


def test_a_tree_that_ignores_the_first_request_is_ended_too():
    script = 'trap "" TERM; "$0" sleep 1000 & exec sleep 1000'
    record = observe("sh", "-c", script, program(), until=IN_ITS_SLEEP)
    assert (record.run.ending, record.run.signal) == ("stopped", "SIGKILL")
    wait_for(lambda: is_gone(record.processes[1].pid))
    assert record.processes[1].sites[0].calls == 1


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interruption_still_gives_a_record(tmp_path, send, number):
    with running(UNSPIN, "doctor", "--save", tmp_path / "saved", "--", program(), "sleep", 100) as process:
        send(process.pid, number)
        process.wait(60)
        assert is_gone(int(process.first_line))
    record = load_record(tmp_path / "saved")
    assert (record.run.ending, record.processes[0].sites[0].calls) == ("interrupted", 1)


def test_even_a_killed_doctor_leaves_no_file_behind(tmp_path):
    with running(UNSPIN, "doctor", "--", program(), "sleep", 100, env={"TMPDIR": tmp_path}) as process:
        shared = [part.path for part in psutil.Process(int(process.first_line)).memory_maps() if "unspin-" in part.path]
        process.kill()
    assert any(path.startswith("/memfd:") for path in shared)
    assert not [path for path in shared if path.startswith("/dev/shm")]
    assert not list(tmp_path.iterdir())


def test_a_program_outlives_the_doctor_unharmed():
    script = f"echo started; while kill -0 $PPID 2>/dev/null; do sleep 0.1; done; {program()} regions 5 && echo fine"
    with running(UNSPIN, "doctor", "--", "sh", "-c", script, env=PASSIVE) as process:
        process.kill()
        process.wait()
        assert process.stdout.read() == "fine\n"


@needs_two_cpus
def test_python_lines_are_named_for_loads_settings_masks_and_forks(tmp_path):
    lines = [
        "import ctypes, os",
        f"ctypes.CDLL({str(plugin())!r})",
        "os.environ['OMP_NUM_THREADS'] = '3'",
        "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})",
        "os.fork() or os._exit(0)",
    ]
    script = tmp_path / "script.py"
    script.write_text("\n".join(lines))
    # Isolated mode reads no sitecustomize.
    events = observe(PYTHON, "-I", "-S", script).events
    named = [(event.kind, event.origin.file, event.origin.line, event.origin.text) for event in events]
    kinds = ("load", "variable", "mask", "fork")
    assert named == [(kind, str(script), line, lines[line - 1][:200]) for line, kind in enumerate(kinds, 2)]


def test_a_load_names_the_package_and_the_users_line():
    (load,) = [event for event in observe(PYTHON, "-c", "\nimport numpy").events if event.value == "openblas"]
    assert (load.package, load.origin.file, load.origin.line) == ("numpy", "<string>", 2)


def test_each_thread_is_booked_to_the_library_that_runs_it():
    script = (
        f"import ctypes, threading, numpy; plugin = ctypes.CDLL({str(plugin())!r}); plugin.start_thread(0)\n"
        "plugin.team_size(); threading.Thread(target=print).start()"
    )
    process = observe(PYTHON, "-c", script, env={**PASSIVE, "OMP_NUM_THREADS": 3}).processes[0]
    assert pool_of(process, "gnu-openmp").created == 2
    assert pool_of(process, "python").created == 1
    assert pool_of(process, "other").library == "libplugin.so"


def test_only_threading_variables_are_saved():
    script = "import os; os.environ['THREAD_TOKEN'] = 'hunter' + '3'; os.environ['OMP_NUM_THREAD'] = '2'"
    record = observe(PYTHON, "-c", script, env={"MKL_PASSWORD": "hunter2", "MKL_NUM_THREADS": 1})
    assert b"hunter2" not in encode_record(record)
    assert b"hunter3" not in encode_record(record)
    assert record.processes[0].variables == {"MKL_NUM_THREADS": "1"}
    assert [event.name for event in record.events] == ["OMP_NUM_THREAD"]


def test_names_that_are_not_text_can_be_saved(tmp_path):
    odd = tmp_path / os.fsdecode(b"a\xff) \n(b")
    odd.write_bytes(program().read_bytes())
    odd.chmod(0o755)
    record = observe(odd, "sleep", 100, env={"OMP_PLACES": os.fsdecode(b"\xfe")}, until=asleep())
    assert record.processes[0].name == "a\\xff) \n(b"
    assert record.variables == {"OMP_PLACES": "\\xfe"}


def test_a_static_program_is_watched_from_outside():
    record = observe(program("habits.c", "-static"), "work", 0.1, env=PASSIVE)
    assert "statically linked" in record.notes[0]
    assert not record.processes[0].observed
    # Each of two threads works by its own CPU clock, so the total exceeds one's part under any load.
    assert record.run.cpu_seconds > 0.15


@pytest.mark.parametrize("script", ['env -i "$0" sleep 100; true', 'exec env -i "$0" sleep 100'], ids=["child", "exec"])
def test_a_program_that_drops_the_environment_is_watched_from_outside(script):
    process = observe("sh", "-c", script, program(), until=IN_ITS_SLEEP).processes[-1]
    assert (process.name, process.observed) == ("habits", False)
    assert pool_of(process, "gnu-openmp").peak_threads == 1


@pytest.mark.parametrize(
    ("arguments", "counted"),
    [
        (("serial", 2_000_000), lambda record: record.processes[0].sites[0].calls),
        (("threads", 3000), lambda record: pool_of(record.processes[0], "other").created),
        (("crowd", 1500), lambda record: pool_of(record.processes[0], "other").peak_threads),
    ],
    ids=["regions", "short-threads", "live-threads"],
)
def test_the_record_stays_small_and_the_counts_exact(arguments, counted):
    record = habit(*arguments)
    assert counted(record) == arguments[1]
    assert len(encode_record(record)) < 200_000


def test_slots_are_used_again_so_that_more_children_than_slots_are_counted_exactly():
    def gate_once_the_others_are_retired(tree):
        return len(tree.live) == 2 and seen(name="gate", observed=True)(tree)

    # Each half fits the slots, however late the watcher is, and the gate holds the second back until those are free.
    children = MAX_SLOTS * 3 // 2
    record = habit("gated", children, until=gate_once_the_others_are_retired, send=signal.SIGTERM)
    assert record.run.processes == 1 + children
    assert len(record.processes) == MAX_KEPT_PROCESSES
    assert len(encode_record(record)) < 200_000


def test_a_burst_of_children_brings_the_next_sample_forward(monkeypatch):
    monkeypatch.setattr("unspin.observe.tree._PAUSE_RANGE", (1000, 1000))
    assert habit("gated", MAX_SLOTS // 2 + 2, until=seen()).run.processes > MAX_SLOTS // 4


def test_a_missing_command_is_named():
    result = unspin("doctor", "--", "no-such-command", check=False)
    assert (result.returncode, result.stderr) == (127, "unspin: command not found: no-such-command\n")


@pytest.mark.parametrize("duration", [0, -1, float("nan"), float("inf")])
def test_a_senseless_duration_is_refused(duration):
    with pytest.raises(UnspinError, match="positive number"):
        observe_command(["true"], duration)


def test_the_function_takes_an_environment_and_leaves_no_descriptor_open():
    def open_files():
        found = set()
        for number in os.listdir("/proc/self/fd"):
            with contextlib.suppress(FileNotFoundError):  # the listing's own
                found.add((number, os.readlink(f"/proc/self/fd/{number}")))
        return found

    before = open_files()
    record = observe_command([sys.executable, "-c", ""], environ={"OMP_NUM_THREADS": "3"})
    assert record.variables == record.processes[0].variables == {"OMP_NUM_THREADS": "3"}
    assert open_files() <= before  # the garbage collector may close what other tests have left
