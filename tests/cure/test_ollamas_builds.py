"""The libraries that conda-forge's Ollama ships are folded, which a stand-in from our compiler cannot show."""

import pytest

from tests.cure.support import on_cpus
from tests.kmp.harness import needs_x86
from tests.support.commands import PYTHON, UNSPIN, run
from tests.support.conda import conda_environment

pytestmark = [pytest.mark.heavy, needs_x86]

# Prints a digest of some products, and how many threads the pool has added.
PRODUCTS = """
import ctypes as c, hashlib, os, random, sys
folder, variant, threads = sys.argv[1], sys.argv[2], int(sys.argv[3])
c.CDLL(f"{folder}/libggml-base.so", os.RTLD_GLOBAL)
ggml, width = c.CDLL(f"{folder}/libggml-cpu-{variant}.so"), 64

class Arena(c.Structure):
    _fields_ = [("bytes", c.c_size_t), ("memory", c.c_void_p), ("without_data", c.c_bool)]

def call(name, *arguments):
    function = ggml[f"ggml_{name}"]
    function.restype = c.c_void_p
    return c.c_void_p(function(*arguments))

def values(tensor, rows):
    return (c.c_float * (rows * width)).from_address(call("get_data", tensor).value)

def matrix(rows):
    tensor = call("new_tensor_2d", arena, 0, c.c_int64(width), c.c_int64(rows))
    values(tensor, rows)[:] = [random.gauss(0, width**-0.5) for _ in range(rows * width)]
    return tensor

random.seed(0)
arena = call("init", Arena(1 << 24))
state, graph = matrix(1), call("new_graph", arena)
for _ in range(4):
    state = call("tanh", arena, call("mul_mat", arena, matrix(width), state))
call("build_forward_expand", graph, state)
backend, parameters = call("backend_cpu_init"), c.create_string_buffer(1024)
call("threadpool_params_init", parameters, threads)
call("backend_cpu_set_n_threads", backend, threads)
call("backend_cpu_set_threadpool", backend, call("threadpool_new", parameters))
call("backend_graph_compute", backend, graph)
print(hashlib.sha256(values(state, 1)).hexdigest(), len(os.listdir("/proc/self/task")) - 1)
"""


@pytest.fixture(scope="module")
def libraries():
    return conda_environment("ollama=0.24.*=cpu*") / "lib/ollama"


@pytest.mark.parametrize("variant", ["x64", "sse42"])
def test_a_pool_of_four_runs_on_the_one_cpu_that_it_has(libraries, variant):
    command = (PYTHON, "-c", PRODUCTS, libraries, variant, 4)
    digest, added = run(*command).stdout.split()
    assert added == "3"
    assert run(*on_cpus(1), UNSPIN, "run", *command).stdout.split() == [digest, "0"]
