"""unspin.enable() cures what is loaded and what loads later, but nothing that another thread may be running."""

import json
import platform

import pytest

from tests.openblas.builds import PROGRAMS, stand_in
from tests.support.commands import PYTHON, run
from unspin.launch.counters import read_counts, shared_counters
from unspin.native import library_path

THREADS = {"OPENBLAS_NUM_THREADS": 2}


def counted(*command):
    with shared_counters() as (address, memory):
        return run(*command, env=THREADS | {"UNSPIN_STATS": address}).stdout, read_counts(memory)


@pytest.fixture(scope="module")
def stock():
    return json.loads(run(PYTHON, PROGRAMS / "enabled.py", "never", env=THREADS).stdout)


@pytest.mark.parametrize("when", ["before", "after"])
def test_both_copies_are_cured_beside_an_idle_thread(stock, when):
    output, counts = counted(PYTHON, PROGRAMS / "enabled.py", when)
    assert json.loads(output) == stock
    assert [cure.loops > 0 for cure in counts.openblas] == [True, True]
    assert counts.openblas_waits > 0


@pytest.mark.parametrize("when", ["before-kept", "after-kept"])
def test_the_option_keeps_both_copies(stock, when):
    output, counts = counted(PYTHON, PROGRAMS / "enabled.py", when)
    assert json.loads(output) == stock
    assert not any(cure.loops for cure in counts.openblas)
    assert counts.openblas_waits == 0


def test_a_python_thread_in_a_call_is_waited_for(stock):
    output, counts = counted(PYTHON, PROGRAMS / "enabled.py", "after-busy")
    assert json.loads(output)["digests"] == stock["digests"]
    assert len(counts.openblas) == 2


_ARENAS = """
import ctypes, os, sys, unspin
if sys.argv[1] == "enabled":
    unspin.enable(keep_threads=True)
for _ in range(40):
    ctypes.CDLL(None).pthread_key_create(ctypes.byref(ctypes.c_uint()), None)
import numpy as np, threadpoolctl
threadpoolctl.threadpool_limits(4)
ones = np.ones((400, 400))
for _ in range(3):  # a fork ends the workers
    assert (ones @ ones == 400).all()
    os.waitpid(os.fork() or os._exit(0), 0)
ctypes.CDLL(None).malloc_stats()
"""


def test_workers_reserve_no_arenas_of_malloc():
    with shared_counters() as (address, memory):
        stock, enabled = (
            run(PYTHON, "-c", _ARENAS, how, env={"UNSPIN_STATS": address}).stderr for how in ["stock", "enabled"]
        )
        assert read_counts(memory).openblas_waits > 0
    assert 0 < enabled.count("Arena") == stock.count("Arena")


_BESIDE_A_SPINNER = """
import ctypes, sys, threading, time, unspin, warnings
library = ctypes.CDLL(sys.argv[1])
spinner = threading.Thread(target=library.dgemm_thread_nn)
spinner.start()
while open(f"/proc/self/task/{spinner.native_id}/stat").read().split()[13] == "0":
    time.sleep(0.01)
warnings.simplefilter("ignore")
code = lambda: ctypes.string_at(ctypes.cast(library.dgemm_thread_nn, ctypes.c_void_p), 64)
before = code()
print(*unspin.enable().left_out, code() == before, sep="\\n")
ctypes.c_long.in_dll(library, "flag").value = 1
spinner.join()
print(unspin.enable().left_out, code() == before)
"""


def test_a_loop_that_a_thread_is_in_stays_until_a_later_call(tmp_path):
    output, _ = counted(PYTHON, "-c", _BESIDE_A_SPINNER, stand_in(tmp_path, "waits"))
    refusal = "libopenblas.so keeps its own waits: another thread was running, and could have been in its code"
    assert output.splitlines() == [refusal, "True", "() False"]


_REPLACED = """
import ctypes, os, sys, unspin, warnings
warnings.simplefilter("ignore")
library = ctypes.CDLL(sys.argv[1])
with open(sys.argv[1] + ".new", "wb") as file:
    file.write(open(sys.argv[1], "rb").read().replace(b"\\x90" * 8, b"\\x90" * 6 + b"\\xf3\\x90", 1))
os.replace(sys.argv[1] + ".new", sys.argv[1])
print(*unspin.enable().left_out)
"""


def test_a_file_that_was_replaced_since_it_loaded_is_refused(tmp_path):
    output, _ = counted(PYTHON, "-c", _REPLACED, stand_in(tmp_path, "waits"))
    assert output == "libopenblas.so keeps its own waits: its code in memory differs from its file\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only on x86-64 does a jump cover several instructions")
def test_a_thread_that_a_signal_handler_stopped_in_the_loop_is_not_taken_for_asleep(program, tmp_path):
    result = run(program("cure_beside"), "parks", stand_in(tmp_path, "waits_bare"), library_path())
    assert result.stdout == "0 another thread was running, and could have been in its code\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is written for x86-64")
def test_a_thread_that_gets_no_cpu_for_a_while_is_not_taken_for_busy(program, tmp_path):
    assert run(program("cure_beside"), "stalls", stand_in(tmp_path, "waits_bare"), library_path()).stdout == "1 \n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is written for x86-64")
def test_no_child_is_forked_while_the_loops_are_held(program, tmp_path):
    library = stand_in(tmp_path, "waits_bare")
    assert "1 \n" in {run(program("cure_beside"), "forks", library, library_path()).stdout for _ in range(30)}
