from pathlib import Path

import pytest

from tests.support.commands import PYTHON, run
from unspin.catalog import COUNT_VARIABLES, POOLS, VARIABLES, pool_for_library, pool_for_thread, pools_reading
from unspin.plan.config_format import ALLOWED
from unspin.startup import inside


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/env/scikit_learn.libs/libgomp-a34b3233.so.1.0.0", "gnu-openmp"),
        ("/env/torch/lib/libomp.dylib", "llvm-openmp"),
        (r"C:\env\torch\lib\libiomp5md.dll", "intel-openmp"),
        (r"C:\Windows\System32\VCOMP140.DLL", "microsoft-openmp"),
        ("/env/numpy.libs/libscipy_openblas64_-32a4b2a6.so", "openblas"),
        ("/usr/lib/x86_64-linux-gnu/blis-openmp/libblas.so.3", "blis"),
        (r"C:\env\Library\bin\mkl_rt.2.dll", "mkl"),
        ("/System/Library/Frameworks/vecLib.framework/Versions/A/libBLAS.dylib", "accelerate"),
        ("/usr/lib/libomptarget.so.14", None),
        ("/usr/lib/libtbbmalloc.so.2", None),
        ("/opt/libgomp.so.d/libc.so.6", None),
    ],
)
def test_a_library_is_known_by_its_path(path, name):
    pool = pool_for_library(path)
    assert (pool and pool.name) == name


def test_a_thread_is_known_by_its_name():
    assert [pool_for_thread(name).name for name in ("tf_XLAEigen", "tf_Compute")] == ["jax", "tensorflow"]
    assert pool_for_thread("python") is None


def test_the_strongest_valid_variable_gives_the_count():
    environ = {"OPENBLAS_NUM_THREADS": "0", "GOTO_NUM_THREADS": "four", "OMP_NUM_THREADS": "3,2"}
    assert POOLS["openblas"].count_from(environ) == ("OMP_NUM_THREADS", 3)
    assert POOLS["openblas"].count_from(environ | {"GOTO_NUM_THREADS": "5"}) == ("GOTO_NUM_THREADS", 5)
    assert POOLS["polars"].count_from(environ) is None
    assert POOLS["julia"].count_from({"JULIA_NUM_THREADS": "4,auto"}) == ("JULIA_NUM_THREADS", 4)
    assert POOLS["julia"].count_from({"JULIA_NUM_THREADS": "auto,1"}) is None
    assert [pool.name for pool in pools_reading("MKL_NUM_THREADS")] == ["mkl", "pytorch"]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("OMP_NUM_THREADS", " 4,2", "2.0"),
        ("OMP_WAIT_POLICY", "PASSIVE", "sleep"),
        ("GOMP_SPINCOUNT", "10k", "-1"),
        ("KMP_BLOCKTIME", "200us", "soon"),
        ("OMP_STACKSIZE", "16M", "M"),
    ],
)
def test_values_are_checked(name, good, bad):
    assert (VARIABLES[name].values.accepts(good), VARIABLES[name].values.accepts(bad)) == (True, False)


@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_an_entry_is_whole(pool):
    # Without this, a config cannot hold the pool's count, and verify and tune never vary it.
    assert set(pool.count_names[:1]) <= set(COUNT_VARIABLES)
    assert set(pool.sized_by) <= {variable.name for variable in pool.variables}
    assert all(VARIABLES[variable.name] is variable for variable in pool.variables)
    assert not pool.hook or callable(getattr(inside.libraries, pool.hook[1]))
    for settings in (*pool.waits, pool.fixed_teams):
        assert all(ALLOWED[name].normalise(value) == value for name, value in settings.items())


def test_the_docs_list_every_pools_variables_and_all_that_a_config_may_set():
    docs = Path(__file__).parents[2] / "docs"
    pools, config = ((docs / name).read_text() for name in ("pools.md", "config.md"))
    assert [name for pool in POOLS.values() for name in pool.count_names if f"`{name}`" not in pools] == []
    assert [name for name in ALLOWED if f"`{name}`" not in config] == []


def test_the_limits_name_every_pool_that_a_fork_breaks_for_good():
    section = (Path(__file__).parents[2] / "docs/limits.md").read_text().partition("## Pools after a fork")[2]
    rows = [line for line in section.partition("\n## ")[0].splitlines() if line.startswith("|")]
    for pool in POOLS.values():
        if pool.safety.after_fork in ("hangs", "serial") and not pool.safety.run_cures_fork:
            (row,) = (row for row in rows if pool.title in row.split("|")[1])
            assert ("Hangs" if pool.safety.after_fork == "hangs" else "one thread") in row


def test_the_entries_import_no_library():
    code = "import sys, unspin.catalog; print({'numpy', 'ctypes', 'threadpoolctl'} & set(sys.modules))"
    assert run(PYTHON, "-c", code).stdout == "set()\n"
