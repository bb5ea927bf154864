"""`unspin status --pid` and `top`, on running trees."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.metrics.support import LAUNCHED, PROGRAMS, obeying
from tests.support.commands import PYTHON, run, unspin
from tests.support.compiling import build
from tests.support.waiting import wait_for

USER = 61003
# Imports as root, since other users may be unable to read the installation. Yama would deny /proc/PID/mem.
READ_AS_USER = """
import json, os, sys
from unspin.diagnosis.tree_status import status_of_pid
from unspin.system import procfs
procfs.memory = lambda *_: b""
status_of_pid(os.getpid())
os.setgid(int(sys.argv[2])), os.setuid(int(sys.argv[2]))
print(status_of_pid(int(sys.argv[1])).to_dict()["stats"]["regions"])
"""


def status(pid):
    result = unspin("status", "--pid", pid, "--format", "json", check=False)
    answer = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (0 if answer["on"] else 1, "")
    return answer


def segments_of(*pids):
    rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
    return [row for row in rows if int(row[4]) in pids]


@pytest.mark.parametrize("route", ["run", "install", "enable"])
def test_each_process_of_a_running_tree_has_its_own_counters(route, python):
    with obeying(*{"run": LAUNCHED, "install": [python], "enable": [PYTHON]}[route]) as tell:
        if route == "enable":
            tell("import unspin; unspin.enable()")
        worker = tell("load().run_regions(7); answer = fork_worker(30)")
        tell("load().run_regions(5); work()")
        seen = status(tell.pid)
    by_pid = {each["pid"]: each["stats"]["regions"] for each in seen["processes"]}
    assert by_pid == {tell.pid: 12, worker: 30}
    assert (seen["stats"]["regions"], seen["stats"]["processes"], seen["warnings"]) == (42, 2, [])
    assert seen["stats"]["cpu_seconds"] >= seen["stats"]["work_seconds"] > 0


def test_the_text_and_top_show_the_counters():
    with obeying(*LAUNCHED) as tell:
        tell("import numpy; load().run_regions(1200)")
        texts = [unspin(*words, tell.pid).stdout for words in (["status", "--pid"], ["top", "--interval=0.1"])]
    for text in texts:
        assert f"unspin is on in process {tell.pid}" in text
        assert "1,200 parallel regions ran on unspin's runtime" in text
        assert "is cured" in text and "A region is a piece" in text


def test_regions_that_pass_through_are_counted_by_reason():
    # A list this long is left to libgomp.
    with obeying(*LAUNCHED, env={"OMP_NUM_THREADS": ",".join("2" * 17)}) as tell:
        tell("load().run_regions(6)")
        stats, text = status(tell.pid)["stats"], unspin("status", "--pid", tell.pid).stdout
    assert (stats["regions"], stats["pass_through_reasons"]) == (0, {"unsupported-setting": 6})
    assert "6 ran on the program's own runtime" in text


def test_a_process_without_unspin_is_off_and_mistakes_are_named():
    with obeying(PYTHON) as tell:
        tell("load().run_regions(3)")
        assert "has loaded" in status(tell.pid)["reason"]
    for words, cause in [([tell.pid], "no process with PID"), ([1, "--python", PYTHON], "give one of them")]:
        result = unspin("status", "--pid", *words, check=False)
        assert (result.returncode, result.stdout) == (2, "")
        assert cause in result.stderr


@pytest.mark.parametrize("hides_maps", [False, True], ids=["plain", "after setuid"])
def test_the_same_user_may_read_without_ptrace_and_no_other(hides_maps):
    if os.geteuid():
        pytest.skip("needs root, and an installation that other users can read")
    with obeying(*LAUNCHED) as tell:
        tell(f"library = load(); os.setgid({USER}); os.setuid({USER})")
        tell(f"ctypes.CDLL(None).prctl(4, {int(not hides_maps)}, 0, 0, 0); library.run_regions(9)")  # PR_SET_DUMPABLE
        assert run(*LAUNCHED, "-c", READ_AS_USER, tell.pid, USER).stdout == "9\n"
        assert "is denied" in run(*LAUNCHED, "-c", READ_AS_USER, tell.pid, USER + 1, check=False).stderr


def test_counting_takes_no_descriptor_and_leaves_nothing_after_a_crash():
    with obeying(*LAUNCHED) as tell:
        descriptors = "answer = os.listdir('/proc/self/fd')"
        before = tell(descriptors)
        assert segments_of(tell.pid) == []
        tell("load().run_regions(3)")
        assert tell(descriptors) == before
        worker = tell("answer = fork_worker(1)")
        assert len(segments_of(tell.pid, worker)) == 2
        os.kill(tell.pid, signal.SIGKILL)
        wait_for(lambda: not segments_of(tell.pid))
        assert len(segments_of(worker)) == 1
    wait_for(lambda: not segments_of(worker))


def in_own_namespace(*script):
    if run("unshare", "--ipc", "true", check=False).returncode:
        pytest.skip("cannot make a ipc namespace")
    return "unshare", "--ipc", "sh", "-c", " && ".join([*script, 'exec "$@"']), "sh"


def test_a_segment_that_a_process_was_killed_while_making_is_removed_by_the_next():
    abandon = f"{PYTHON} -c 'import ctypes; assert ctypes.CDLL(None).shmget(0x1E5B1A00, 32768, 0o1600) >= 0'"
    with obeying(*in_own_namespace(abandon), *LAUNCHED) as tell:
        keys = "answer = [line.split()[0] for line in open('/proc/sysvipc/shm')][1:]"
        assert tell(keys) == [str(0x1E5B1A00)]
        tell("load().run_regions(4)")
        assert tell(keys) == ["0"]
        assert status(tell.pid)["stats"]["regions"] == 4  # from outside its namespace


def test_scarce_segments_are_left_to_the_program():
    with obeying(*in_own_namespace("echo 3 > /proc/sys/kernel/shmmni"), *LAUNCHED) as tell:
        assert tell("import unspin; load().run_regions(4); answer = unspin.metrics().regions") == 4
        assert len(tell("answer = open('/proc/sysvipc/shm').readlines()")) == 1
        assert "no shared memory" in status(tell.pid)["warnings"][0]


@pytest.fixture(scope="module")
def add_filter(tmp_path_factory):
    library = build(PROGRAMS / "filter.c", tmp_path_factory.mktemp("filter") / "filter.so", "-shared", "-fPIC")
    return f"assert not ctypes.CDLL({str(library)!r}).add_filter"


def test_a_filter_that_kills_for_shared_memory_kills_nobody_and_hides_nothing(add_filter):
    with obeying(*LAUNCHED) as tell:
        tell(f"load().run_regions(7); {add_filter}(True)")
        worker = tell("answer = fork_worker(30)")
        assert len(segments_of(tell.pid)) == 1 and not segments_of(worker)
        seen = status(tell.pid)
    assert {each["pid"]: each["stats"]["regions"] for each in seen["processes"]} == {tell.pid: 7, worker: 30}
    assert seen["warnings"] == []


@pytest.mark.parametrize("trusted", ["container's", "by a variable"])
def test_a_trusted_filter_leaves_the_counters_shared(trusted, add_filter):
    container = ("unshare", "--pid", "--fork", "--mount-proc") if trusted == "container's" else ()
    if run(*container, "true", check=False).returncode:
        pytest.skip("cannot make a pid namespace")
    with obeying(*container, *LAUNCHED, env={"UNSPIN_SHARED_METRICS": int(not container)}) as tell:
        tell(f"{add_filter}(False); load().run_regions(3)")
        assert "/SYSV" in tell("answer = open('/proc/self/maps').read()")


def test_a_wait_in_a_process_with_no_pool_takes_no_segment(tmp_path):
    native = Path(__file__).parents[2] / "native"
    sources = [native / "base" / f"{name}.c" for name in ("stats", "segment", "system")]
    program = build(PROGRAMS / "waits_early.c", tmp_path / "waits", "-D_GNU_SOURCE", f"-I{native}", *sources)
    assert run(program).stdout == "0 1\n"


def test_a_variable_turns_counting_off():
    with obeying(*LAUNCHED, env={"UNSPIN_NO_METRICS": 1}) as tell:
        assert tell("answer = load().run_regions(4)") == 8
        assert segments_of(tell.pid) == []
        assert "UNSPIN_NO_METRICS is set" in status(tell.pid)["warnings"][0]
