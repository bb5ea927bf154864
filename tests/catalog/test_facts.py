"""What the catalog and the start-up code take for granted, asked of the libraries, so that a new release fails here."""

import importlib.metadata
import platform
import re

import pytest

from tests.catalog.libraries import code_for, output
from tests.catalog.work import python, work_on
from tests.openblas.builds import beside, openblas
from tests.support.commands import PYTHON, run
from unspin.catalog import POOLS, VARIABLES, pool_for_thread
from unspin.startup import inside
from unspin.system.elf import Elf
from unspin.system.files import mapped

pytestmark = pytest.mark.heavy
WHEELS_MOST = POOLS["openblas"].wheels_maximum
_OPENBLAS = """import ctypes, multiprocessing, os
library = ctypes.CDLL({path!r})
names = (f"{{before}}openblas_get_num_threads{{after}}" for before in ("", "scipy_") for after in ("", "64_"))
get = next(getattr(library, name) for name in names if hasattr(library, name))
def size():
    return get(), len(os.listdir("/proc/self/task"))
"""


@pytest.mark.parametrize(
    ("build", "size"), [("numpy", WHEELS_MOST), ("scipy", WHEELS_MOST), ("numpy-1.26", 64), ("conda-pthreads", 96)]
)
def test_on_96_cores_each_openblas_is_shared_from_its_own_ceiling(machine_of, build, size):
    code = """with multiprocessing.get_context("fork").Pool(4) as pool:
    print(size()[0], pool.starmap(size, [()] * 4)[0][0])"""
    env = machine_of(96) | beside(openblas(build))
    assert python(_OPENBLAS.format(path=str(openblas(build))) + code, [], env).stdout == f"{size} 24\n"


def test_a_count_that_the_program_chose_is_not_taken_for_condas_ceiling(machine_of):
    code = """library.openblas_set_num_threads(64)
with multiprocessing.get_context("fork").Pool(4) as pool:
    print(pool.starmap(size, [()] * 4)[0][0])"""
    assert python(_OPENBLAS.format(path=str(openblas("conda-pthreads"))) + code, [], machine_of(96)).stdout == "64\n"


@pytest.mark.parametrize("build", ["numpy", "conda-pthreads", "debian-pthread"])
def test_openblas_is_down_after_a_fork_and_restarts_at_the_size_that_we_write(machine_of, build):
    code = """def restarted():
    before, size_of, one = size(), ctypes.byref(ctypes.c_long(400)), ctypes.byref(ctypes.c_double(1))
    a, c = (ctypes.c_double * 400**2)(*[1] * 400**2), (ctypes.c_double * 400**2)()
    multiply = getattr(library, get.__name__.replace("openblas_get_num_threads", "dgemm_"))
    multiply(b"N", b"N", size_of, size_of, size_of, one, a, size_of, a, size_of, one, c, size_of)
    return *before, *size(), int(sum(c))
with multiprocessing.get_context("fork").Pool(4) as pool:
    print(*pool.starmap(restarted, [()] * 4)[0])"""
    result = python(_OPENBLAS.format(path=str(openblas(build))) + code, [], machine_of(8) | beside(openblas(build)))
    assert result.stdout == f"2 1 2 2 {400**3}\n"


def test_openblass_timeout_has_the_entrys_default_and_range():
    path, variable = openblas("numpy"), VARIABLES["OPENBLAS_THREAD_TIMEOUT"]
    with mapped(path) as image:
        timeout, anchor = (Elf(image).symbol(name)[0] for name in ("thread_timeout", "scipy_dgemm_64_"))
    address = f"ctypes.cast(library.scipy_dgemm_64_, ctypes.c_void_p).value + {timeout - anchor}"
    code = f"{_OPENBLAS.format(path=str(path))}print(ctypes.c_uint.from_address({address}).value.bit_length() - 1)"
    least, most = variable.saved_numbers[0], variable.saved_numbers[-1]
    for given, taken in (("", variable.stock_spin), (least - 1, least), (16, 16), (most + 1, most)):
        assert python(code, env=beside(path) | {variable.name: given}).stdout == f"{taken}\n"


@pytest.mark.parametrize("name", [pool.name for pool in POOLS.values() if pool.ceiling and pool.accessors])
def test_a_default_stops_at_the_entrys_ceiling(machine_of, name):
    env = machine_of(96) | {"OPENBLAS_NUM_THREADS": 1}
    assert output(name, env=env) == output(name, flags=[], env=env) == [str(POOLS[name].ceiling)]


@pytest.mark.parametrize("name", ["gnu-openmp", "llvm-openmp", "intel-openmp"])
def test_a_runtime_takes_every_word_that_a_config_may_give_it(name):
    def is_refused(variable, word):
        printed = run(PYTHON, "-c", code_for(name), env={variable: word, "KMP_WARNINGS": "true"}).stderr
        return re.search(f"(?im)^(?=.*{variable}).*(invalid|wrong value|syntax error)", printed)

    for variable in POOLS[name].variables:
        if variable.saved_words:
            assert [word for word in (*variable.saved_words, "xyz") if is_refused(variable.name, word)] == ["xyz"]


def test_tokenizers_with_accessors_no_longer_reads_its_variables():
    assert POOLS["tokenizers"].accessors.replace_variables
    assert output("tokenizers", "print(tokenizers.get_max_threads())", env={"RAYON_NUM_THREADS": 97}) != ["97"]


def test_tensorflow_tells_the_count_that_the_program_chose():
    code = """tf.config.threading.set_intra_op_parallelism_threads(3)
import unspin
print(*(pool.threads for pool in unspin.pools() if pool.name == "tensorflow"), named("tf_Compute"), size())"""
    assert output("tensorflow", code) == ["3", "0", "3"]


@pytest.mark.parametrize("name", ["intel-openmp", "jax", "tensorflow", "polars"])
def test_a_pools_threads_are_known_by_their_names(name, tmp_path):
    code = "import own_threads\nwork()\nprint(*own_threads.thread_names())"
    names = python(work_on(name, "", tmp_path) + code, env={"OMP_NUM_THREADS": 2}).stdout.split()
    assert POOLS[name].thread_names in {pool.thread_names for pool in map(pool_for_thread, names) if pool}


def test_pytorchs_workers_are_known_by_their_names():
    code = """import torch
print(*torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: open("/proc/self/comm").read()))"""
    assert pool_for_thread(python(code).stdout.strip()) is POOLS["pytorch"]


@pytest.mark.parametrize(
    ("package", "file", "texts"),
    [
        ("rustworkx", "rustworkx.abi3.so", [POOLS["rayon"].marker]),
        ("torch", "libtorch_cpu.so", [POOLS["mkl"].marker]),
        # It ignores a key that it does not know.
        ("onnxruntime", "onnxruntime_pybind11_state", [f"session.{key}" for key in inside.libraries.ONNX_SPIN_KEYS]),
    ],
    ids=["rayon", "mkl", "onnxruntime"],
)
def test_a_binary_holds_the_texts_that_we_count_on(package, file, texts):
    if package == "torch" and platform.machine() != "x86_64":
        pytest.skip("only its x86-64 wheels have MKL")
    path = next(each.locate() for each in importlib.metadata.files(package) if each.name.startswith(file))
    with mapped(path) as image:
        assert [text for text in texts if image.find(text.encode()) < 0] == []


def test_loky_by_itself_has_the_names_that_joblibs_copy_has(machine_of):
    code = "import loky, os\nprint(*loky.get_reusable_executor(4).map(os.getenv, ['UNSPIN_SHARE'] * 4))"
    assert python(code, [], machine_of(8)).stdout.startswith("2@")


def test_every_hook_finds_what_it_replaces_in_the_real_module():
    """Some hooks pass over a module that lacks their function, as an old release does, and say nothing."""
    code = """import importlib, os, _unspin_site
def wraps(owner, depth=1):
    members = list(vars(owner).values())
    classes = (each for each in members if depth and isinstance(each, type) and each.__module__ == owner.__name__)
    is_ours = (type(each) is type(wraps) and "_unspin_wraps" in vars(each) for each in members)
    return any(is_ours) or any(wraps(each, 0) for each in classes)
# PyPI has only the source of llama-cpp-python, which takes minutes to build. tests/cure has a stand-in.
names = set(_unspin_site.HOOKS) - {"llama_cpp.llama"}
print(*sorted(name for name in names if not wraps(importlib.import_module(name))))"""
    wrap_nothing = ["cv2", "numba.np.ufunc.omppool", "numba.np.ufunc.workqueue", "tokenizers"]
    assert python(code, ["--threads", "3"], timeout=280).stdout.split() == wrap_nothing
