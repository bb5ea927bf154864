import pytest

import unspin
from tests.api.support import WITHOUT_LIBRARY, needs_two_cores, python
from tests.support.commands import UNSPIN
from tests.support.compiling import build
from tests.support.machines import ONE_THREAD

MODEL = """
import hashlib, numpy, torch
from sklearn.ensemble import HistGradientBoostingRegressor

def digest():
    torch.manual_seed(0)
    data = torch.randn(400, 400)
    model = HistGradientBoostingRegressor(max_iter=3).fit(data[:, :8].numpy(), data[:, 9].numpy())
    parts = torch.tanh(data @ data).sum(0).numpy(), model.predict(data[:, :8].numpy())
    return hashlib.sha256(numpy.concatenate(parts)).hexdigest()
"""
SIZES = "print(*sorted({pool.threads for pool in unspin.pools()}))"


@needs_two_cores
def test_regions_run_on_the_runtime_with_the_same_bits_before_or_after_the_imports():
    report = "print(bool(state), digest(), state.regions > 0)"
    after = python(f"{MODEL}\nprint(digest())\nstate = unspin.enable(keep_threads=True)\n{report}").stdout
    before = python(f"state = unspin.enable(keep_threads=True)\n{MODEL}\n{report}").stdout
    stock, after = after.splitlines()
    assert after == before.strip() == f"True {stock} True"


@needs_two_cores
def test_enabling_twice_or_under_unspin_run_is_harmless():
    code = """
        import torch
        states = unspin.enable(), unspin.enable()
        print(*map(bool, states), torch.ones(999, 999).sum().item(), states[1].regions > 0)"""
    for launcher in ((), (UNSPIN, "run", "--quiet")):
        assert python(code, before=launcher).stdout == "True True 998001.0 True\n"


@needs_two_cores
@pytest.mark.parametrize("first", ["", WITHOUT_LIBRARY], ids=["native", "settings-only"])
def test_pools_take_the_budget_whenever_they_load(first):
    code = f"import numpy\nunspin.enable()\nimport sklearn.cluster\n{SIZES}"
    assert python(code, first, env=ONE_THREAD).stdout == "1\n"


@needs_two_cores
def test_the_users_and_the_programs_counts_stay():
    code = """
        import numpy, sklearn.cluster, threadpoolctl
        threadpoolctl.threadpool_limits(97, "openmp")
        unspin.enable()
        print(*sorted({(pool.kind, pool.threads) for pool in unspin.pools()}))"""
    assert python(code, env={"OPENBLAS_NUM_THREADS": 2, **ONE_THREAD}).stdout == "('blas', 2) ('openmp', 97)\n"


@needs_two_cores
def test_a_given_count_beats_a_launchers_variables_in_every_thread():
    code = f"""
        import concurrent.futures, numpy, os
        print(unspin.enable(threads=2).threads, os.environ["OMP_NUM_THREADS"])
        import sklearn.cluster, torch
        concurrent.futures.ThreadPoolExecutor().submit(lambda: {SIZES}).result()"""
    env = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), 1)
    assert python(code, env=env).stdout == "2 1\n2\n"


@needs_two_cores
@pytest.mark.parametrize(
    "setting",
    [
        "threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
        "import lief; lief.ELF.parse = lambda *_: None",
    ],
    ids=["beside other threads", "without a symbol table"],
)
def test_a_loaded_openblas_stops_spinning(setting):
    # Stock spins for 2^28 cycles, so however busy the machine is, it is never asleep within 20 ms of a call's start.
    code = f"""
        import numpy, pathlib, threading, time
        {setting}
        def soon_sleeps():
            start = time.monotonic()
            numpy.ones((200, 200)) @ numpy.ones((200, 200))
            time.sleep(0.005)
            states = [path.read_text().rpartition(")")[2].split()[0] for path in tasks.glob("*/stat")]
            return states.count("S") == len(states) - 1 and time.monotonic() - start < 0.02
        tasks = pathlib.Path("/proc/self/task")
        print(any(soon_sleeps() for _ in range(5)), unspin.enable().left_out)
        print(any(soon_sleeps() for _ in range(5000)))"""
    assert python(code).stdout == "False ()\nTrue\n"


@needs_two_cores
def test_keep_threads_leaves_libraries_that_load_later_alone():
    code = f"import sklearn.cluster\n{SIZES}"
    stock = python(code, env=ONE_THREAD).stdout
    assert python(f"unspin.enable(keep_threads=True)\n{code}", env=ONE_THREAD).stdout == stock != "1\n"


@needs_two_cores
def test_it_refuses_beside_a_construct_that_the_runtime_lacks(tmp_path):
    source = tmp_path / "future.c"
    source.write_text("__attribute__((weak)) void GOMP_future(void); void future(void) { GOMP_future(); }")
    library = build(source, tmp_path / "future.so", "-shared", "-fPIC", "-Wl,--no-as-needed", "-lgomp")
    code = f"""
        import ctypes, numpy
        ctypes.CDLL({str(library)!r})
        state = unspin.enable(threads=97)
        print(state.active, state.regions, 97 in [pool.threads for pool in unspin.pools()], state.reason)"""
    result = python(code)
    assert result.stdout.startswith("False 0 False refused")
    assert "future.so imports GOMP_future" in result.stderr


@needs_two_cores
def test_forked_workers_keep_a_team_that_folds_and_do_not_hang():
    code = """
        import multiprocessing, torch
        def work():
            return torch.get_num_threads(), torch.ones(999, 999).sum().item()
        unspin.enable(threads=2)
        work()
        for workers in (1, 2):
            with multiprocessing.get_context("fork").Pool(workers) as pool:
                print(*pool.starmap(work, [()] * workers)[0])"""
    assert python(code).stdout == "2 998001.0\n" * 2


def test_without_the_library_it_says_so():
    result = python("print(repr(unspin.enable().active))", WITHOUT_LIBRARY)
    assert result.stdout == "False\n"
    assert "UnspinWarning" in result.stderr
    assert "without its native library" in result.stderr


def test_disabled_it_changes_nothing():
    code = "state = unspin.enable(threads=7); import numpy; print(state.reason, unspin.pools()[0].threads == 7)"
    assert python(code, env={"UNSPIN_DISABLE": 1}).stdout == "UNSPIN_DISABLE is set False\n"


@pytest.mark.parametrize("function", [unspin.enable, unspin.limit])
@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (10**6, ValueError), (2.0, TypeError), (True, TypeError)]
)
def test_a_bad_count_is_refused(function, count, error):
    with pytest.raises(error, match="a thread count is"):
        function(count)
