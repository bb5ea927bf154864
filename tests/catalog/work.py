"""For each pool, code that loads the real library and defines `work()`, which runs on the pool and returns a number."""

import glob
import sys
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, run, unspin
from tests.support.compiling import build

PROGRAMS = Path(__file__).with_name("programs")

_GEMM = """
import ctypes
library, n = ctypes.CDLL({path!r}), 400
def work():
    a, c = (ctypes.c_double * n**2)(*[1] * n**2), (ctypes.c_double * n**2)()
    size, one = ctypes.byref(ctypes.c_int(n)), ctypes.byref(ctypes.c_double(1))
    library.dgemm_(b"N", b"N", size, size, size, one, a, size, a, size, one, c, size)
    return sum(c)
"""
NUMBA = """
import numba
@numba.njit(parallel=True, nogil=True)
def kernel(n):
    total = 0
    for i in numba.prange(n):
        total += i * i % 7
    return total
work = lambda: kernel(5_000_000)
"""
# The thread of its telemetry hangs any forked child at exit, whether or not there is a pool.
_ONNX = """
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
from onnx import TensorProto, helper
x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [400, 400]) for name in "xy")
graph = helper.make_graph([helper.make_node("MatMul", ["x", "x"], ["y"])], "square", [x], [y])
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
session = onnxruntime.InferenceSession(model.SerializeToString())
work = lambda: session.run(None, {"x": numpy.ones((400, 400), "f4")})[0].sum()
"""
OPENCV = """
import cv2, numpy
image = numpy.random.default_rng(0).integers(0, 255, (600, 800, 3), "u1")
work = lambda: cv2.GaussianBlur(image, (21, 21), 0).sum()
"""
_POLARS = """
import polars as pl
frame = pl.DataFrame({"n": pl.int_range(400_000, eager=True)})
work = lambda: frame.lazy().group_by(pl.col("n") % 13).agg(s=pl.col("n").sum()).collect()["s"].sum()
"""
_TOKENIZERS = """
import tokenizers
tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, unk_token="a"))
tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0
work = lambda: len(tokenizer.encode_batch(["a" * 999] * 9999))
"""
_PYARROW = """
import numpy, pyarrow
table = pyarrow.table({"key": numpy.arange(400_000) % 13})
work = lambda: table.group_by("key").aggregate([([], "count_all")]).num_rows
"""
_CTRANSLATE2 = """
sys.modules["torch"] = None  # which its converters would import
import numpy, tiny_model
model = tiny_model.load()
work = lambda: numpy.array(model.forward_batch([["a"] * 64]).last_hidden_state).size
"""
_DUCKDB = """
import duckdb
database = duckdb.connect()
database.sql("create table numbers as from range(1000000)")
work = lambda: database.cursor().sql("select sum(hash(range) % 7) from numbers").fetchall()[0][0]
"""
_MODULES = {
    "ctranslate2": _CTRANSLATE2,
    "duckdb": _DUCKDB,
    "openblas": "import numpy\na = numpy.ones((400, 400))\nwork = lambda: (a @ a).sum()",
    "pytorch": "import torch\nwork = lambda: torch.ones(999_999).sum().item()",
    "jax": "import jax.numpy as jnp\nwork = lambda: (jnp.ones((400, 400)) @ jnp.ones((400, 400))).sum().item()",
    "tensorflow": "import tensorflow as tf\nwork = lambda: (tf.ones((400, 400)) @ tf.ones((400, 400))).numpy().sum()",
    "onnxruntime": _ONNX,
    "opencv": OPENCV,
    "numexpr": "import numexpr, numpy\na = numpy.ones(999_999)\nwork = lambda: numexpr.evaluate('a + 1').sum()",
    "polars": _POLARS,
    "rayon": "import rustworkx as rx\nwork = lambda: rx.betweenness_centrality(rx.generators.path_graph(299))[9]",
    "tokenizers": _TOKENIZERS,
    "pyarrow": _PYARROW,
}
_BLAS = {
    "mkl": f"{sys.prefix}/lib/libmkl_rt.so*",
    "blis": "/usr/lib/*/blis-pthread/libblas.so.3",
}
_OPENMP = {
    "gnu-openmp": "/usr/lib/*/libgomp.so.1",
    "llvm-openmp": "/usr/lib/llvm-*/lib/libomp.so.5",
    "intel-openmp": f"{sys.prefix}/lib/libiomp5.so",
}
TBB = f"{sys.prefix}/lib/libtbb.so.12"


def installed(pattern):
    return next(iter(glob.glob(pattern)), None) or pytest.skip(f"{pattern} is not installed")


def load_tbb():
    """PyPI puts it where the loader does not look."""
    return f"import ctypes\ntbb = ctypes.CDLL({installed(TBB)!r})\n"


def tbb_client(folder, is_linked=True, prefix=sys.prefix):
    headers = Path(installed(f"{prefix}/include/tbb")).parent
    link = (f"{prefix}/lib/libtbb.so.12", f"-Wl,-rpath,{prefix}/lib") if is_linked else ()
    flags = ("-shared", "-fPIC", *link, f"-I{headers}")
    return build(PROGRAMS / "tbb_client.cpp", folder / "tbb_client.so", *flags, openmp=False)


def work_on(name, layer, folder):
    """`layer` is one of numba's, and `folder` takes what has to be compiled."""
    if name == "numba":
        choice = f"import os\nos.environ['NUMBA_THREADING_LAYER'] = {layer!r}\n"
        return f"{load_tbb() if layer == 'tbb' else ''}{choice}{NUMBA}"
    if name in _BLAS:
        return f"import os\nos.environ['BLIS_NUM_THREADS'] = '2'{_GEMM.format(path=installed(_BLAS[name]))}"
    if name in _OPENMP:
        runtime = installed(_OPENMP[name])
        flags = ("-shared", "-fPIC", runtime, f"-Wl,-rpath,{Path(runtime).parent},--as-needed")
        client = build(PROGRAMS / "openmp_client.c", folder / "openmp_client.so", *flags)
    elif name == "tbb":
        client = tbb_client(folder)
    else:
        return f"{_MODULES[name]}\n"
    return f"import ctypes\nwork = ctypes.CDLL({str(client)!r}).work\n"


def python(code, flags=None, env=None, may_warn=False, **options):
    """Runs `code`, which can import from programs/: under `unspin run` if there are flags."""
    command = (PYTHON, "-B", "-c", f"import sys; sys.path.append({str(PROGRAMS)!r})\n{code}")
    if flags is None:
        return run(*command, env=env, **options)
    result = unspin("run", "--quiet", *flags, "--", *command, env=env, **options)
    assert may_warn or "unspin: warning" not in result.stderr
    return result
