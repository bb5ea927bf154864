"""GNU's, LLVM's and Intel's code in one process share one set of workers, keep their results, and survive fork."""

import importlib.metadata
import itertools
import signal
from pathlib import Path

import pytest

from tests.kmp.harness import needs_x86
from tests.runtime.harness import compare, on_ours, on_stock, served, served_like_stock
from tests.runtime.test_loading import members
from tests.support.commands import PYTHON
from tests.support.compiling import build

pytestmark = needs_x86
# Set behind the launcher, which would warn of it.
TOGETHER = ("env", "OMP_NUM_THREADS=3", "KMP_DUPLICATE_LIB_OK=true")
PYTORCH_AND_MKL = """
import ctypes, hashlib, os, sys
import numpy

def mkl():
    rows, product, one = numpy.random.default_rng(0).random((400, 400)), numpy.zeros((400, 400)), ctypes.c_double(1)
    factor = (rows.ctypes, 400)
    ctypes.CDLL(sys.argv[1]).cblas_dgemm(101, 111, 111, 400, 400, 400, one, *factor, *factor, one, product.ctypes, 400)
    return hashlib.sha256(product).hexdigest()

def torch():
    import torch
    return torch.linspace(0, 1, 300_000).log1p().sum().item()

def report():
    print([globals()[name]() for name in sys.argv[2:4]], flush=True)

report()
print(sorted({line.split("/")[-1] for line in open("/proc/self/maps") if "_thread.so" in line}), flush=True)
if "fork" in sys.argv and (os.fork() == 0 or os.wait()[1]):
    report()
"""


def test_gnu_and_llvm_code_share_their_workers(plugins):
    steps = "local:a local:llvm limit:a:3 limit:llvm:4 run:a run:llvm run:a"
    _, stats = compare(*TOGETHER, *plugins.command(steps))
    assert (stats["passed_through"], stats["threads_created"]) == (0, 3)


@pytest.mark.heavy
@pytest.mark.parametrize("mode", ["local", "lazy"])
@pytest.mark.parametrize("order", list(itertools.permutations(["a", "llvm", "intel"])), ids="-".join)
def test_three_makers_runtimes_keep_their_own_counts(plugins, order, mode):
    loads = " ".join(f"{mode}:{name} run:{name}" for name in order)
    runs = "run:a run:llvm run:intel"
    steps = f"{loads} limit:a:2 limit:llvm:4 limit:intel:5 {runs}"
    output, stats = compare(*TOGETHER, *plugins.command(steps))
    assert members(output) == [3, 3, 3, 2, 4, 5]
    assert (stats["passed_through"], stats["threads_created"]) == (0, 4)
    assert len(members(served(*TOGETHER, *plugins.command(f"{steps} fork {runs} fork {runs}")))) == 12


@pytest.mark.heavy
@pytest.mark.parametrize(
    "steps",
    [
        "global:intel lazy:llvm limit:intel:4 run:llvm run:intel",
        "global:a local:llvm lazy:intel limit:llvm:2 limit:intel:4 run:a run:llvm:llvm",
        "local:llvm local:intel run:llvm run:intel",
    ],
)
def test_code_follows_the_runtime_that_the_loader_gives_it(plugins, steps):
    _, stats = compare(*TOGETHER, *plugins.command(steps))
    assert (stats["regions"], stats["passed_through"]) == (2, 0)


@pytest.mark.heavy
def test_a_task_of_the_outer_runtime_inside_anothers_region(tmp_path):
    source = Path(__file__).parent / "programs/callbacks.c"
    llvm, gnu = (build(source, tmp_path / f"{name}.so", "-shared", "-fPIC", compiler=name) for name in ("clang", "gcc"))
    script = (
        "import ctypes, sys; llvm, gnu = map(ctypes.CDLL, sys.argv[1:])\n"
        "llvm.in_two_regions(gnu.in_region, llvm.make_task); gnu.in_two_regions(llvm.in_region, gnu.make_task)"
    )
    assert served_like_stock(PYTHON, "-c", script, llvm, gnu) == "task\ntask\n"


@pytest.mark.heavy
def test_a_second_runtime_still_objects_to_the_first(plugins):
    command = plugins.command("local:llvm run:llvm local:intel run:intel")
    for result in (on_stock(*command, check=False), on_ours(*command, check=False)[0]):
        assert result.returncode == -signal.SIGABRT
        assert "Error #15" in result.stderr


@pytest.mark.heavy
@pytest.mark.parametrize(("order", "layer"), [(("torch", "mkl"), "gnu"), (("mkl", "torch"), "intel")])
def test_pytorch_beside_mkl(order, layer):
    mkl = next(file.locate() for file in importlib.metadata.files("mkl") if file.name.startswith("libmkl_rt.so"))
    command, env = (PYTHON, "-c", PYTORCH_AND_MKL, mkl, *order), {"OMP_NUM_THREADS": 3, "MKL_DYNAMIC": "false"}
    results, libraries = on_stock(*command, env=env).stdout.splitlines()
    ours, stats = on_ours(*command, "fork", env=env)
    assert f"libmkl_{layer}_thread" in libraries
    assert ours.stdout.splitlines() == [results, libraries, results]
    assert (stats["passed_through"], stats["processes"], stats["threads_created"]) == (0, 2, 4)
