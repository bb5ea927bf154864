"""Each entry's claims, and each default, against the library itself."""

import os
import platform

import pytest

from tests.catalog.libraries import cases, code_for, output
from tests.support.commands import PYTHON, unspin
from unspin.catalog import POOLS, pool_for_library
from unspin.system.budget import read_budget

needs_two_cores = pytest.mark.skipif(read_budget().threads < 2, reason="one thread must differ from the default")
ADJUSTABLE = ("gnu-openmp", "llvm-openmp", "intel-openmp", "mkl", "blis", "openblas", "pytorch", "numba")
ADJUSTABLE += ("opencv", "numexpr", "tokenizers", "pyarrow")


@needs_two_cores
@pytest.mark.parametrize("name", cases(but=("tokenizers", "duckdb")))
def test_variables_win_in_the_entrys_order(name):
    names = [variable.name for variable in POOLS[name].count_variables]
    for position, winner in enumerate(names):
        # NUMEXPR_MAX_THREADS is also a ceiling, so the weaker ones get the higher count.
        env = dict.fromkeys(names[position:], 2) | {winner: 1}
        assert output(name, env=env) == ["1"], env


@needs_two_cores
@pytest.mark.parametrize("name", cases())
def test_a_pool_starts_with_unspins_count_and_its_files_are_recognised(name):
    code = """print(size(), [name for name in os.environ if name.endswith(("_THREADS", "_NUM", "NPROC"))])
print(*{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line})"""
    size, variables, *paths = output(name, code, ["--threads", "1"])
    assert (size, variables) == ("1", "['UNSPIN_THREADS']")
    assert not POOLS[name].linux or POOLS[name] in map(pool_for_library, map(os.path.realpath, paths))


@needs_two_cores
@pytest.mark.parametrize("name", cases(but=("tokenizers", "duckdb")))
def test_a_variable_that_the_program_sets_beats_unspins_count(name):
    first = f"import os; os.environ.setdefault({POOLS[name].count_variables[0].name!r}, '2')"
    assert output(name, flags=["--threads", "1"], first=first) == ["2"]


@needs_two_cores
@pytest.mark.parametrize("name", cases("pytorch", "opencv", "numexpr", "polars", "onnxruntime"))
def test_a_configs_count_for_one_pool_beats_its_count_for_all(name, tmp_path):
    (tmp_path / "unspin.toml").write_text(f"threads = 2\n[env]\n{POOLS[name].count_names[0]} = 1")
    assert output(name, flags=["--config", tmp_path / "unspin.toml"]) == ["1"]


@needs_two_cores
@pytest.mark.parametrize("name", cases(*ADJUSTABLE))
def test_a_loaded_pool_is_resized_in_a_forked_worker_and_its_threads(name):
    code = """import multiprocessing, concurrent.futures, threadpoolctl
with threadpoolctl.threadpool_limits(1):  # as scikit-learn does, which leaves counts set explicitly
    pass
def both():
    with concurrent.futures.ThreadPoolExecutor() as threads:
        return size(), threads.submit(size).result()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.starmap(both, [()] * 2)[0])"""
    # The parent has 3 CPUs, and a worker one. Nothing folds and no wait is cured, so only OpenMP keeps more.
    code = f"import unspin; unspin.enable(threads=3)\n{code}"
    sizes = output(name, code, flags=["--no-folding", "--keep-openblas"])
    assert set(sizes) == ({"2"} if POOLS[name].count_kind == "openmp" else {"1"})


@pytest.mark.parametrize("name", cases(*ADJUSTABLE))
def test_limit_reaches_new_threads_and_is_undone(name):
    code = """import concurrent.futures, unspin
def both():
    with concurrent.futures.ThreadPoolExecutor() as threads:
        return size(), threads.submit(size).result()
before = both()
with unspin.limit(1):
    print(*both(), {pool.threads for pool in unspin.pools() if pool.adjustable})
print(both() == before, before[0])"""
    variable = POOLS[name].count_variables[0].name
    if name == "openblas" and read_budget().logical_cpus < 2:
        pytest.skip("OpenBLAS stops at the CPU count")
    if name == "tokenizers":
        code = f"tokenizers.set_max_threads(2)\n{code}"
    assert output(name, code, env={variable: 2}) == ["1", "1", "{1}", "True", "2"]


@needs_two_cores
def test_numba_can_still_be_raised_by_the_program():
    assert output("numba", "numba.set_num_threads(2); print(size())", ["--threads", "1"]) == ["2"]


@needs_two_cores
def test_lightgbm_estimators_follow_the_count_unless_given_one():
    code = """import lightgbm, numpy
data = numpy.random.default_rng(0).random((50, 2))
for jobs in (None, 2):
    model = lightgbm.LGBMRegressor(n_estimators=1, n_jobs=jobs, verbose=-1).fit(data, data[:, 0])
    print(model.booster_.params["num_threads"])"""
    assert output("openblas", code, ["--threads", "1"]) == ["1", "2"]


@pytest.mark.heavy
def test_tensorflows_two_pools_are_sized_and_its_own_settings_win():
    code = "print(size(), named('tf_Compute'))"
    assert output("tensorflow", code, ["--threads", "5"]) == ["5", "5"]
    chosen = "tf.config.threading.set_intra_op_parallelism_threads(3); " + code
    assert output("tensorflow", chosen, ["--threads", "5"]) == ["3", "5"]


@pytest.mark.heavy
def test_an_uncured_onnx_runtime_stops_spinning_between_runs_unless_the_program_chose():
    code = """
def stops(options):
    try:
        session = onnxruntime.InferenceSession(model, sess_options=options)
        return session.get_session_options().get_session_config_entry("session.force_spinning_stop")
    except RuntimeError:
        return "unset"
plain, chosen = onnxruntime.SessionOptions(), onnxruntime.SessionOptions()
chosen.intra_op_num_threads = 3
chosen.add_session_config_entry("session.intra_op.allow_spinning", "1")
print(size(plain), plain.intra_op_num_threads, stops(None), size(chosen), stops(chosen))"""
    assert output("onnxruntime", code, ["--threads", "5", "--keep-openblas"]) == ["5", "0", "1", "3", "unset"]
    if platform.machine() == "x86_64":
        assert output("onnxruntime", code, ["--threads", "5"]) == ["5", "0", "unset", "3", "unset"]


@pytest.mark.heavy
@pytest.mark.parametrize(("chosen", "size"), [(None, "5"), (0, "5"), (3, "3")])
def test_an_onnx_session_keeps_its_count_through_set_providers(chosen, size):
    code = f"""options = onnxruntime.SessionOptions() if {chosen} is not None else None
if options:
    options.intra_op_num_threads = {chosen}
others = len(live_threads())
session = onnxruntime.InferenceSession(model, options)
for _ in range(2):
    session.set_providers(["CPUExecutionProvider"])
    print(session.get_session_options().intra_op_num_threads, len(live_threads()) - others + 1)"""
    assert output("onnxruntime", code, ["--threads", "5"]) == [size] * 4


@pytest.mark.heavy
@needs_two_cores
@pytest.mark.parametrize("experiment", [("verify", "--repeats", "2"), ("tune",)], ids=lambda words: words[0])
def test_experiments_vary_onnx_runtimes_count(experiment, tmp_path):
    # The count that each run's session really had, and the variable that gave it.
    log = "print(size(), os.environ.get('ORT_INTRA_OP_NUM_THREADS'), file=open('sizes', 'a'))"
    command = (PYTHON, "-c", f"{code_for('onnxruntime')}{log}\nprint('cost 1')")
    # With --duration, no run is cut short for being slow.
    options = ("--metric", r"cost (\d+)", "--duration", 600) if experiment == ("tune",) else ()
    unspin(*experiment, *options, "--", *command, cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path})
    runs = {tuple(line.split()) for line in (tmp_path / "sizes").read_text().splitlines()}
    assert ("1", "1") in runs
    assert any(int(size) > 1 for size, _ in runs)
    assert all(asked in (size, "None") for size, asked in runs)
