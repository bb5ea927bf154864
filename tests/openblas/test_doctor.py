"""doctor tells OpenBLAS's spinning from its work, and leaves the fault as it is."""

import os

import pytest

from tests.observe.support import faults, needs_two_cpus, observe, own_faults, pool_of, running
from tests.openblas.builds import openblas
from tests.rules.fixes import assert_fixes
from tests.rules.states import ENDLESS, counters, crowd, has_spun_in_a_crowd
from tests.support.commands import PYTHON, UNSPIN, run

pytestmark = needs_two_cpus
TWO_CPUS = ("taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2])))
BUSY = (PYTHON, "-c", "print(flush=True)\nwhile True: pass")


def products(seconds):
    """By the caller's CPU clock, so that a slow machine does as much work as a fast one."""
    script = f"import time, numpy\na = numpy.ones((160, 160))\nend = time.thread_time() + {seconds}\n"
    return (*TWO_CPUS, PYTHON, "-c", script + "while time.thread_time() < end: a @ a")


def test_numpy_beside_other_load_gets_a_finding_with_its_spin():
    with running(*TWO_CPUS, *BUSY), running(*TWO_CPUS, *BUSY):
        record = observe(*products(ENDLESS), until=has_spun_in_a_crowd)
        finding = faults(record)["crowded-openblas"]
        assert_fixes(finding, *products(0.5), way=1)
    assert "spin for each other inside calls of libscipy_openblas" in finding.evidence[0]
    assert finding.cured_by_run
    (process,) = record.processes
    use = pool_of(process, "openblas")
    (library,) = (library for library in process.libraries if library.pool == "openblas")
    # Each is a part of the next, unless time without a CPU has passed for spinning.
    assert library.call_spin_seconds <= use.spin_seconds + use.caller_spin_seconds <= process.cpu_seconds
    assert use.spin_seconds > 0 and use.caller_spin_seconds > 0


def test_two_copies_get_the_spin_as_evidence():
    record = observe("sh", "-c", '"$@" & "$@"; wait', "-", *products(ENDLESS), until=crowd)
    assert any("CPU time spinning in its waits" in line for line in faults(record)["oversubscribed-workers"].evidence)


def test_work_is_not_taken_for_spin(program):
    calls = 4
    record = observe(program("crowd"), openblas("debian-pthread"), 2, calls, 0, "w")
    (process,) = record.processes
    use = pool_of(process, "openblas")
    # The worker's part of each call is 50 ms by its own CPU clock, and the caller's is twice that, under any load.
    assert 0 < use.spin_seconds <= use.cpu_seconds - 0.9 * calls * 0.05
    assert use.caller_spin_seconds <= pool_of(process, "other").cpu_seconds - 0.9 * calls * 0.1
    assert not own_faults(record)


def test_under_run_the_cure_is_what_doctor_sees(tmp_path):
    stats = tmp_path / "stats.json"
    with running(*TWO_CPUS, *BUSY):
        record = observe(UNSPIN, "run", "--stats", stats, *products(0.5))
    assert "crowded-openblas" not in faults(record)
    assert '"cured": true' in stats.read_text()


@pytest.mark.parametrize("name", ["numpy", "debian-pthread"])
def test_watching_changes_no_bits(program, tmp_path, name):
    command = (program("client"), "resize", openblas(name))
    record = observe("sh", "-c", f'"$@" > {tmp_path}/digests', "-", *command)
    assert (tmp_path / "digests").read_text() == run(*command).stdout
    assert any(library.call_spin_seconds is not None for process in record.processes for library in process.libraries)


def test_wide_products_from_several_threads_are_named(program):
    def has_met(tree):
        return any(library.risky_rounds for library in counters(tree.live.get(tree.root)))

    command = (program("crowd"), openblas("numpy"), 3)
    finding = faults(observe(*command, ENDLESS, 0, "nt", until=has_met))["concurrent-products"]
    assert "libscipy_openblas" in finding.evidence[0]
    assert (finding.severity, finding.cured_by_run) == ("error", True)
    assert "export OPENBLAS_NUM_THREADS=1" in finding.fix
    assert_fixes(finding, *command, 6, 0, "nt")


@pytest.mark.parametrize(
    "arguments",
    [(3, 2, 0, "n"), (2, 6, 0, "nt"), (3, 20, 0, "vl"), (1, 10, 0, "nt")],
    ids=["one-caller", "one-worker", "one-round", "one-thread"],
)
def test_calls_that_share_no_buffer_are_not(program, arguments):
    record = observe(program("crowd"), openblas("numpy"), *arguments)
    assert any(library.call_spin_seconds is not None for process in record.processes for library in process.libraries)
    assert "concurrent-products" not in faults(record)
