"""`unspin.metrics()`."""

import math
import os
from pathlib import Path

import pytest

from tests.metrics.support import LAUNCHED, obeying
from tests.support.cgroups import cpu_quota
from tests.support.commands import PYTHON
from unspin.launch.tally import Tally

READ = "import unspin; answer = unspin.metrics().to_dict()"
IN_THREADS = "import threading; threads = [threading.Thread(target={}) for _ in range({})]; " + (
    "[each.start() for each in threads]; [each.join() for each in threads]"
)


def test_without_the_runtime_it_has_the_kernels_times_and_loads_nothing():
    with obeying(PYTHON) as tell:
        tell("load().run_regions(3); work()")
        metrics = tell(READ)
        assert not tell("answer = 'libunspin' in open('/proc/self/maps').read()")
    assert (metrics["active"], metrics["regions"], metrics["spin_seconds"]) == (False, 0, 0)
    assert metrics["work_seconds"] == metrics["cpu_seconds"] > 0


def test_an_environment_without_the_package_has_it(python):
    with obeying(python) as tell:
        tell("load().run_regions(3)")
        metrics = tell(READ)
    assert (metrics["active"], metrics["regions"]) == (True, 3)


def test_no_count_is_lost_among_more_callers_than_rows():
    with obeying(*LAUNCHED) as tell:
        tell("import threading; library, together = load(), threading.Barrier(48)")
        tell(IN_THREADS.format("lambda: (together.wait(), library.run_regions(200), together.wait())", 48))
        assert tell(READ)["regions"] == 48 * 200


def test_a_forked_child_starts_from_nothing():
    with obeying(*LAUNCHED) as tell:
        tell(f"load().run_regions(9); {READ}")
        child = "os._exit(load().run_regions(2) and unspin.metrics().regions)"
        assert tell(f"answer = os.waitstatus_to_exitcode(os.waitpid(os.fork() or {child}, 0)[1])") == 2
        assert tell(READ)["regions"] == 9


def test_spinning_is_told_from_work():
    with obeying(*LAUNCHED, env={"UNSPIN_NO_FOLDING": 1, "OMP_WAIT_POLICY": "active"}) as tell:
        tell("load().run_uneven_regions(200)")
        metrics = tell(READ)
    assert metrics["spin_seconds"] > 0
    assert metrics["work_seconds"] == pytest.approx(max(0, metrics["cpu_seconds"] - metrics["spin_seconds"]), abs=1e-5)


def test_a_time_reads_the_same_in_whatever_steps_it_was_added_up():
    tie = 1_234_500 / 1e9
    sums = (math.nextafter(tie, 0), tie, math.nextafter(tie, 1))
    assert len({Tally({"spin": each}).add([]).spin_seconds for each in sums}) == 1


def test_time_waited_for_a_cpu_stays_when_its_threads_end():
    with obeying("taskset", "-c", min(os.sched_getaffinity(0)), PYTHON) as tell:
        before = tell(READ)
        tell("import hashlib, threading; seen = []; done = threading.Barrier(3, lambda: seen.append(unspin.metrics()))")
        tell(IN_THREADS.format("lambda: (hashlib.pbkdf2_hmac('sha256', b'', b'', 200_000), done.wait())", 3))
        during, after = tell("answer = seen[0].wait_seconds"), tell(READ)
    assert after["wait_seconds"] >= during > before["wait_seconds"]


def test_time_throttled_by_a_quota():
    # A quota that even a crowded machine lets it reach, and so one to enter after the imports.
    with cpu_quota(0.05) as inside, obeying(PYTHON) as tell:
        tell(READ)
        Path(inside[-1]).write_text(str(tell.pid))
        for _ in range(300):
            tell("sum(range(1_000_000))")
            if (metrics := tell(READ))["throttled_seconds"]:
                break
    assert metrics["quota_cpus"] == 0.05
    assert metrics["throttled_seconds"] > 0
