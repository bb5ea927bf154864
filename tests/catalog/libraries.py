"""For each pool, code that loads the real library and defines `size()`, which asks it or counts its threads."""

import glob
import sys

import pytest

from tests.catalog.work import PROGRAMS
from tests.support.commands import PYTHON, run, unspin

_PRELUDE = f"""
import ctypes, os, sys
sys.path.append({str(PROGRAMS)!r})
from own_threads import live_threads, thread_names

def named(prefix):
    return sum(name.startswith(prefix) for name in thread_names())

def started_by(action):
    before = live_threads()
    keep = action()
    return len(live_threads().keys() - before)
"""
_NUMBA = "import numba\nnumba.get_num_threads()\nsize = numba.get_num_threads"
_TENSORFLOW = """
import numpy, tensorflow as tf
def size():  # it starts the inter-op threads, which have names, and the intra-op ones
    return started_by(lambda: tf.ones((2, 2)) @ tf.ones((2, 2))) - named("tf_")
"""
_JAX = "import jax\nsize = lambda: (jax.numpy.ones((2, 2)).block_until_ready(), named('tf_XLAEigen'))[1]"
ONNX = """
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # whose threads would be counted
import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("mul_1.onnx")
onnxruntime.InferenceSession(model)
size = lambda options=None: started_by(lambda: onnxruntime.InferenceSession(model, options)) + 1
"""
_TOKENIZERS = """
import tokenizers
tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, unk_token="a"))
size = getattr(tokenizers, "get_max_threads", None) or (lambda: started_by(lambda: tokenizer.encode_batch(["a"] * 999)))
"""
_RAYON = """
import numpy, rustworkx
size = lambda: started_by(lambda: rustworkx.betweenness_centrality(rustworkx.generators.path_graph(99)))
"""
_CTRANSLATE2 = """
sys.modules["torch"] = None  # which its converters would import
import threadpoolctl, tiny_model
def size(**options):  # loading a model sets the caller's count to that of its threads
    tiny_model.load(**options)
    (runtime,) = (pool for pool in threadpoolctl.threadpool_info() if "ctranslate2" in pool["filepath"])
    return runtime["num_threads"]
"""
_DUCKDB = """
import duckdb
setting = lambda database, name: database.sql(f"select current_setting('{name}')").fetchall()[0][0]
size = lambda database=duckdb: setting(database, "threads")
"""
_MODULES = {
    "ctranslate2": _CTRANSLATE2,
    "duckdb": _DUCKDB,
    "openblas": "import numpy, threadpoolctl\nsize = lambda: threadpoolctl.threadpool_info()[0]['num_threads']",
    "pytorch": "import torch\nsize = torch.get_num_threads",
    "numba": _NUMBA,
    "tensorflow": _TENSORFLOW,
    "jax": _JAX,
    "onnxruntime": ONNX,
    "opencv": "import cv2, numpy\ncv2.resize(numpy.ones((999, 999), 'u1'), (1500, 1500))\nsize = cv2.getNumThreads",
    "numexpr": "import numexpr\nsize = numexpr.get_num_threads",
    "polars": "import polars\nsize = polars.thread_pool_size",
    "rayon": _RAYON,
    "tokenizers": _TOKENIZERS,
    "pyarrow": "import pyarrow\nsize = pyarrow.cpu_count",
}
_C_LIBRARIES = {
    "gnu-openmp": ("/usr/lib/*/libgomp.so.1", "omp_get_max_threads"),
    "llvm-openmp": ("/usr/lib/llvm-*/lib/libomp.so.5", "omp_get_max_threads"),
    "intel-openmp": (f"{sys.prefix}/lib/libiomp5.so", "omp_get_max_threads"),
    "mkl": (f"{sys.prefix}/lib/libmkl_rt.so*", "MKL_Get_Max_Threads"),
    "blis": ("/usr/lib/*/blis-openmp/libblis.so.4", "bli_thread_get_num_threads"),
}
_LIGHT = ("gnu-openmp", "openblas", "pytorch", "numba")


def cases(*names, but=()):
    names = [name for name in names or (*_C_LIBRARIES, *_MODULES) if name not in but]
    return [pytest.param(name, marks=() if name in _LIGHT else pytest.mark.heavy) for name in names]


def code_for(name):
    if name in _MODULES:
        return f"{_PRELUDE}{_MODULES[name]}\n"
    pattern, getter = _C_LIBRARIES[name]
    paths = glob.glob(pattern)
    if not paths:
        pytest.skip(f"{name} is not installed")
    return f"{_PRELUDE}size = ctypes.CDLL({paths[0]!r}).{getter}\nsize()\n"


def output(name, code="print(size())", flags=None, env=None, first=""):
    """The words that `code` prints after the library has loaded: under `unspin run` if there are flags."""
    command = (PYTHON, "-c", f"{first}\n{code_for(name)}{code}")
    # MKL would otherwise stop at the machine's cores.
    env = {"MKL_DYNAMIC": "false", **(env or {})}
    result = run(*command, env=env) if flags is None else unspin("run", "--quiet", *flags, "--", *command, env=env)
    assert "may keep its own size" not in result.stderr
    return result.stdout.split()
