"""Forks, limits and hangs are found in a library that the catalog does not know, and each printed fix works."""

import re
import signal

import pytest

from tests.catalog.test_startup import other_pythons
from tests.observe.support import (
    HANG,
    PASSIVE,
    asleep,
    faults,
    needs_two_cpus,
    observe,
    plugin,
    program,
    serial_children,
)
from tests.rules.fixes import assert_fixes
from tests.rules.states import BEFORE_FORK, ENDLESS, ENOUGH, LONG, SERIAL, pool_that
from tests.support.commands import PYTHON, run
from unspin.diagnosis import Diagnosis

pytestmark = [pytest.mark.heavy, needs_two_cpus]
ONE_THREAD = {"OMP_NUM_THREADS": 1}


@pytest.fixture
def script(tmp_path):
    library = program("own_pool.cpp", "-shared", "-fPIC")

    def write(text, name="job.py"):
        imports = "import concurrent.futures, ctypes, multiprocessing, os, signal, threading, time"
        (tmp_path / name).write_text(f"{imports}; own = ctypes.CDLL({str(library)!r})\n{text}\n")
        return PYTHON, tmp_path / name

    return write


def only_fault(record, rule):
    if rule == "serial-after-fork":
        assert faults(record).keys() <= {rule} and serial_children(Diagnosis(record).redacted().record)
        return serial_children(record)[0]
    assert list(faults(record)) == [rule]
    assert list(faults(Diagnosis(record).redacted().record)) == [rule]
    return faults(record)[rule]


def assert_clear(record):
    assert Diagnosis(record).outcome == "clear" and not serial_children(record)


FORK = """def work(end, clock=time.process_time):
    while clock() < end:
        {call}
def child():
    work(time.process_time() + {seconds})
if __name__ == "__main__":
    {first}
    work(0.05, {clock})
    exec({before_fork!r}, {{}})
    worker = multiprocessing.Process(target=child)
    worker.start(), worker.join()
    exit(worker.exitcode)"""

WORKERS_CLOCK = "lambda: time.process_time() - time.thread_time()"


def forking(call, first="pass", seconds=0.6, clock=WORKERS_CLOCK):
    return FORK.format(call=call, first=first, seconds=seconds, clock=clock, before_fork=BEFORE_FORK)


@pytest.mark.parametrize(
    ("call", "rule", "words"),
    [
        ("own.hand_over()", "fork-after-pool", "hangs, waiting for threads of libown_pool.so"),
        ("own.insist()", "fork-after-pool", "libown_pool.so ends a forked child"),
        ("own.share()", "serial-after-fork", "runs libown_pool.so serially"),
    ],
)
def test_a_fork_loses_its_threads(script, call, rule, words):
    hangs = "hangs" in words
    ending = HANG if hangs else SERIAL if rule == "serial-after-fork" else {}
    finding = only_fault(observe(*script(forking(call, seconds=ENDLESS)), **ending), rule)
    assert words in finding.summary and not finding.cured_by_run
    assert any(f"job.py:4 (`{call}`)" in line and line.startswith("The main") for line in finding.evidence) == hangs
    assert any("started the threads" in line and "job.py:4" in line for line in finding.evidence)
    spawn = re.search("in Python: (.*)", finding.fix)[1]
    assert_clear(observe(*script(forking(call, spawn, seconds=0.6 * (rule != "fork-after-pool") + 0.05))))


def test_the_fix_holds_for_a_program_that_asks_for_fork_itself(script):
    def asking(context):
        text = forking("own.hand_over()", seconds=0.05)
        return script(text.replace("multiprocessing.Process", f"multiprocessing.{context}.Process"))

    finding = only_fault(observe(*asking('get_context("fork")'), **HANG), "fork-after-pool")
    assert Diagnosis(observe(*asking(re.search("have it use (.*)", finding.fix)[1]))).outcome == "clear"


def test_pythons_own_pool_is_lost_too(script):
    start = "pool = concurrent.futures.ThreadPoolExecutor(1)\n"
    finding = only_fault(observe(*script(start + forking("pool.submit(int).result()")), **HANG), "fork-after-pool")
    assert "Python's pool" in finding.summary


@pytest.mark.parametrize(
    "text",
    [
        forking("own.share()", "own.survive_forks()"),
        forking("sum(range(9999))", "own.share()", clock="time.process_time"),
    ],
    ids=["restarted", "left-alone"],
)
def test_a_healthy_fork_is_clear(script, text):
    assert_clear(observe(*script(text)))


def test_a_pool_that_ignores_the_limit(script):
    def works_beside_its_caller(use):
        wanted = min(use.cpu_seconds + use.wait_seconds, use.active_seconds) + use.caller_seconds
        return use.cpu_seconds >= LONG / 2 and wanted >= 1.7 * max(use.active_seconds, LONG)

    work = f"signal.signal({ENOUGH:d}, lambda *_: os._exit(0))\nwhile time.process_time() < {{}}: own.share()"
    record = observe(
        *script(work.format(ENDLESS)), env=ONE_THREAD, until=pool_that(works_beside_its_caller), send=ENOUGH
    )
    finding = only_fault(record, "limit-exceeded")
    assert finding.summary == "libown_pool.so runs 2 threads, although OMP_NUM_THREADS=1 allows 1 thread."
    assert finding.fix == "# Limit libown_pool.so to 1 thread through its own interface."
    assert not faults(observe(*script(f"own.own_set_num_threads(1)\n{work.format(1)}"), env=ONE_THREAD))


def test_a_worker_for_which_its_caller_waits_is_one_thread(script):
    assert not faults(observe(*script("while time.process_time() < 0.6: own.hand_over()"), env=ONE_THREAD))


def test_no_variable_is_offered_against_the_programs_own_call(script):
    # Two is also the default here or below it, so only the call itself gives it away.
    text = f"import threadpoolctl; team = ctypes.CDLL({str(plugin())!r}).team_size\n"
    text += "threadpoolctl.threadpool_limits({})\nwhile time.process_time() < 0.8: team()"
    env = {**PASSIVE, "SLURM_CPUS_PER_TASK": 1, "UNSPIN_NO_FOLDING": 1}
    finding = faults(observe(*script(text.format(2)), env=env))["threads-exceed-budget"]
    assert "job.py:3 (`threadpoolctl.threadpool_limits(2)`)" in finding.fix and "ask for 1 thread" in finding.fix
    assert "export" not in finding.fix and not finding.cured_by_run
    assert not faults(observe(*script(text.format(1)), env=env))


@pytest.mark.parametrize("block", ["with threadpoolctl.threadpool_limits(1, 'blas'): pass", "end()"])
def test_a_count_that_is_only_written_back_overrides_no_variable(script, block):
    # scikit-learn has such blocks, whose end sets every pool.
    text = f"import threadpoolctl; team = ctypes.CDLL({str(plugin())!r}).team_size\n"
    text += "end = threadpoolctl.threadpool_limits(1, 'blas').restore_original_limits\n"
    command = script(f"{text}{block}\nwhile time.process_time() < 0.6: team()")
    env = {**PASSIVE, "SLURM_CPUS_PER_TASK": 1}
    assert_fixes(faults(observe(*command, env=env))["threads-exceed-budget"], *command, env=env)


def test_no_variable_is_offered_that_the_program_overwrites(script):
    text = f"os.environ['OMP_NUM_THREADS'] = '2'\nteam = ctypes.CDLL({str(plugin())!r}).team_size\n"
    text += "while time.process_time() < 0.6: team()"
    finding = faults(observe(*script(text), env={**PASSIVE, "SLURM_CPUS_PER_TASK": 1}))["threads-exceed-budget"]
    assert finding.fix.startswith("# The program sets OMP_NUM_THREADS itself. Make it 1 at job.py:2")


def test_numba_resets_the_count_of_another_library(script):
    text = f"team = ctypes.CDLL({str(plugin())!r}).team_size\nimport numba; numba.get_num_threads()\n"
    command = script(f"{text}end = time.thread_time() + 0.5\nwhile time.thread_time() < end: team()")
    env = {**ONE_THREAD, **PASSIVE, "NUMBA_THREADING_LAYER": "omp"}
    finding = faults(observe(*command, env=env))["limit-exceeded"]
    assert finding.summary.endswith("numba has reset its count.") and "job.py:3" in finding.evidence[1]
    assert "team_size in libplugin.so, called from job.py:5" in finding.evidence[0]
    assert finding.cured_by_run
    for way in (0, 1):
        assert [site.team_max for site in assert_fixes(finding, *command, env=env, way=way).processes[0].sites] == [1]


BLOCKS = """def begin(count):
    former = own.own_get_num_threads()
    own.own_set_num_threads(count)
    return lambda: own.own_set_num_threads(former)
aside = concurrent.futures.ThreadPoolExecutor(1)
{}
time.sleep(0.3)"""


@pytest.mark.parametrize(
    ("steps", "stays"),
    [
        ("first, second = begin(1), aside.submit(begin, 1).result(); first(); aside.submit(second).result()", True),
        ("first, second = begin(1), begin(1); first(); second()", True),
        ("first, second = begin(1), begin(1); second(); first(); begin(1)", False),
        ("begin(1); first, second = begin(4), begin(1); second(); first()", False),
        ("own.own_set_num_threads(1); own.own_set_num_threads(2); own.own_set_num_threads(1)", False),
    ],
    ids=["threads", "tasks", "meant", "raised-for-a-while", "by-hand"],
)
def test_a_limit_that_stays(script, steps, stays):
    assert list(faults(observe(*script(BLOCKS.format(steps))))) == ["limit-left-behind"] * stays


def test_putting_the_count_back_lifts_it(script):
    text = """import numpy, threadpoolctl
first, second = threadpoolctl.threadpool_limits(1), threadpoolctl.threadpool_limits(1)
first.restore_original_limits(), second.restore_original_limits()
{}
time.sleep(0.3)"""
    finding = only_fault(observe(*script(text.format(""))), "limit-left-behind")
    assert finding.summary.startswith("OpenBLAS stays on 1 thread") and "job.py:4" in finding.evidence[1]
    assert not faults(observe(*script(text.format(finding.fix.splitlines()[-1]))))


def recent_pythons():
    check = "import ctypes, sys; print((3, 11) <= sys.version_info < (3, 15) and sys.version_info[1])"
    versions = {run(each, "-c", check, check=False).stdout.strip(): each for each in [*other_pythons(), PYTHON]}
    return [python for version, python in versions.items() if version.isdigit()]


def test_a_hang_shows_each_threads_library_and_line(script):
    text = f"""ctypes.CDLL({str(plugin())!r}).team_size()
def aside():
    threading.Event().wait()
threading.Thread(target=aside).start()
own.nest()"""
    for python in recent_pythons():
        record = observe(
            python, script(text, "hängt.py")[1], env=PASSIVE, until=asleep(deadlocked=True), send=signal.SIGALRM
        )
        seen = "\n".join(only_fault(record, "unexplained").evidence)
        assert "every thread of libown_pool.so waits, and so does" in seen
        assert "the main thread waits on a lock in libown_pool.so, at hängt.py:6 (`own.nest()`)" in seen
        assert re.search(r"thread of Python waits on a lock in \S*python\S*, at hängt.py:4 .*through threading", seen)
        assert "a thread of libown_pool.so waits on a lock in libown_pool.so." in seen
        assert record.processes[0].sites[0].origin.line == 2
        assert not re.search("ngt.py|own_pool", Diagnosis(record).render("json", redact=True))
