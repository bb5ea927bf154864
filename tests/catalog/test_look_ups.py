import pytest

from tests.support.commands import PYTHON, run
from unspin.catalog import POOLS, VARIABLES, pool_for_library, pool_for_thread, pools_reading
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


def test_the_start_up_package_agrees_with_the_adapters():
    for name, variables in inside.knobs.VARIABLES.items():
        assert variables in ((), tuple(variable.name for variable in POOLS[name].count_variables))
    for variables in inside.libraries.POOL_VARIABLES.values():
        assert {*variables, *(rival for rivals in variables.values() for rival in rivals)} <= VARIABLES.keys()


def test_the_adapters_import_no_library():
    code = "import sys, unspin.catalog; print({'numpy', 'ctypes', 'threadpoolctl'} & set(sys.modules))"
    assert run(PYTHON, "-c", code).stdout == "set()\n"
