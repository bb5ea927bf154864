"""A release that we do not recognise runs as it does without unspin. Each library here is a stand-in for one."""

import pytest

from tests.catalog.work import python
from tests.support.compiling import build
from unspin.catalog import POOLS
from unspin.startup import inside

MODULES = sorted({*inside.HOOKS, *(pool.module for pool in POOLS.values() if pool.module)})
MODULES = [name for name in MODULES if not name.startswith(("multiprocessing.", "concurrent."))]
USE_EVERYTHING = """import concurrent.futures, multiprocessing, unspin
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.apply(abs, [-1]) == 1
unspin.enable(threads=2), unspin.pools()
with unspin.limit(1), concurrent.futures.ThreadPoolExecutor() as threads:
    print(threads.submit(abs, -7).result())"""
# Has every name that anyone asks for, and each refuses to be called.
HOSTILE = """class Changed:
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self
    def __call__(self, *arguments, **options):
        raise TypeError("this takes other arguments now")
__getattr__ = Changed().__getattr__
"""


def write_module(folder, name, source):
    package = folder
    for part in name.split("."):
        (package := package / part).mkdir(exist_ok=True)
        (package / "__init__.py").touch()
    (package / "__init__.py").write_text(source)


def run_beside(folder, code):
    return python(code, ["--threads", "3"], {"PYTHONPATH": folder}, timeout=60, may_warn=True)


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["empty", "hostile"])
def test_every_module_that_we_touch_may_change_entirely(kind, tmp_path):
    pools = [pool for pool in POOLS.values() if pool.accessors]
    names = {name.partition(".")[0] for pool in pools for name in (pool.accessors.get, pool.accessors.put)}
    for name in MODULES:
        write_module(tmp_path, name, f"{HOSTILE}{' = '.join(names)} = Changed()" if kind == "hostile" else "")
    result = run_beside(tmp_path, f"import {', '.join(MODULES)}\n{USE_EVERYTHING}")
    assert result.stdout == "7\n"
    assert "unspin: warning: size_numba failed" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.heavy
def test_a_c_library_with_a_known_name_and_other_functions_is_passed_over(tmp_path):
    (tmp_path / "other.c").write_text("int openblas_get_parallel(void) { return 1; }\nvoid GOMP_barrier(void) {}")
    names = ("libopenblas.so", "libmkl_rt.so", "libblis.so", "libgomp.so")
    paths = [str(build(tmp_path / "other.c", tmp_path / name, "-shared", "-fPIC", openmp=False)) for name in names]
    code = f"""import ctypes, multiprocessing, numpy, threadpoolctl, unspin
controller = threadpoolctl.ThreadpoolController()
list(map(ctypes.CDLL, {paths}))
unspin.enable(threads=3, keep_openblas=True)
print(controller.info()[0]["num_threads"])"""
    result = python(code, [], may_warn=True)
    assert result.stdout == "3\n"
    assert "unspin: warning: resizing libmkl_rt.so failed" in result.stderr


@pytest.mark.parametrize(
    ("definition", "call"),
    [
        ("def _process_n_jobs(self, jobs, more):", "_process_n_jobs(None, more=1)"),
        ("def _process_n_jobs(self, jobs):", "_process_n_jobs('all')"),
        ("@staticmethod\n    def _process_n_jobs(jobs):", "_process_n_jobs(None)"),
    ],
    ids=["parameters", "types", "static"],
)
def test_a_function_that_has_changed_runs_once_and_gives_its_own_result(definition, call, tmp_path):
    write_module(tmp_path, "lightgbm.sklearn", f"class LGBMModel:\n    {definition}\n        return print('ran') or 7")
    result = run_beside(tmp_path, f"from lightgbm.sklearn import LGBMModel\nprint(LGBMModel().{call})")
    assert result.stdout == "ran\n7\n"
    assert result.stderr.count("unspin: warning") == 1


def test_the_librarys_own_errors_reach_the_program_once_and_with_no_warning(tmp_path):
    write_module(tmp_path, "torch", "def set_num_threads(count):\n    print('ran')\n    raise ValueError('too few')")
    code = """import torch
for arguments in ([0], []):
    try:
        torch.set_num_threads(*arguments)
    except (ValueError, TypeError) as error:
        print(error)"""
    result = run_beside(tmp_path, code)
    assert result.stdout == "ran\ntoo few\nset_num_threads() missing 1 required positional argument: 'count'\n"
    assert result.stderr == ""
