"""Every way into LLVM's or Intel's runtime leads to our teams, and nothing is written into what Intel ships."""

import importlib.metadata

import pytest

from tests.kmp.harness import needs_x86
from tests.runtime.harness import CPUS, compare, needs_two_cpus, served, served_like_stock
from tests.runtime.plugins import intels_runtime, llvms_runtime
from tests.support.compiling import build
from unspin.catalog.others import CLOSED_PREFIXES

pytestmark = needs_x86
THREE = {"OMP_NUM_THREADS": 3}
intel = pytest.param("intel", marks=pytest.mark.heavy)
for_both = pytest.mark.parametrize("runtime", ["llvm", intel])


def sums(output):
    return [int(line.split()[-1]) for line in output.splitlines()]


@for_both
@pytest.mark.parametrize("mode", ["local", "lazy", "deep", "lazy_and_deep"])
@pytest.mark.parametrize("way", ["init", "bare"])
def test_helper_without_start_up_code_shares_the_team(plugins, runtime, way, mode):
    helper = f"{runtime}+{way}"
    served_like_stock(*plugins.command(f"local:{runtime} {mode}:{helper} run:{runtime}:{helper}"), env=THREE)


@for_both
@pytest.mark.parametrize("where", ["handle", "default", "next"])
def test_looked_up_function_sees_the_team(plugins, runtime, where):
    library = intels_runtime() if runtime == "intel" else llvms_runtime()
    # The library that looks is linked to libgomp, which would come next.
    steps = f"global:{runtime} local:looks_up run:{runtime}:looks_up"
    output = served_like_stock(
        *plugins.command(steps), env=THREE | {"LOOK_IN": library if where == "handle" else where}
    )
    assert sums(output) == [3 if where == "next" else 7]


def test_looked_up_function_seems_to_lie_in_the_runtime(plugins):
    assert served_like_stock(*plugins.command("global:llvm whose:omp_get_num_threads run:llvm")).startswith("libomp")


@for_both
def test_threads_keep_their_state_after_an_unknown_import(plugins, runtime):
    keep, unknown = f"call:{runtime}:keep_state", f"{runtime}_unknown"
    output, stats = compare(*plugins.command(f"local:{runtime} {keep} local:{unknown} run:{unknown} {keep}"), env=THREE)
    assert sums(output)[::2] == [6, 12]
    assert "__kmpc_barrier_master_nowait" in " ".join(stats["pass_through_causes"])


@pytest.mark.parametrize(
    "steps",
    [
        "call:llvm:keep_state local:llvm_unknown call:a:keep_state call:llvm:keep_state call:a:keep_state",
        "call:a:keep_state run:llvm pause:llvm call:a:keep_state",
        "call:llvm:keep_state run:a pause:a call:llvm:keep_state",
    ],
)
def test_one_runtime_does_not_take_anothers_threads_away(plugins, steps):
    assert sums(compare(*plugins.command(f"local:a local:llvm {steps}"), env=THREE)[0])[-1] == 12


@pytest.mark.heavy
def test_every_library_in_intels_wheels_is_known_as_theirs():
    wheels = ("mkl", "intel-openmp", "tbb", "tcmlib", "umf", "intel-cmplr-lib-ur")
    names = {file.name for wheel in wheels for file in importlib.metadata.files(wheel) if ".so" in file.suffixes}
    assert "libiomp5.so" in names
    assert {name for name in names if not name.startswith(CLOSED_PREFIXES)} == set()


@pytest.mark.parametrize("mode", ["local", "lazy"])
@pytest.mark.parametrize(
    ("runtime", "layer"),
    [("a", "unversioned+mkl"), ("llvm", "unversioned+mkl"), ("llvm", "llvm_unversioned+mkl")],
)
def test_the_loader_binds_intels_libraries(plugins, runtime, layer, mode):
    steps = f"global:{runtime} {mode}:{layer} run:{layer} run:{runtime}:{layer} fork call:{layer}:check_import"
    first, second, is_as_bound = sums(served(*plugins.command(steps), env=THREE))
    assert (first, is_as_bound) == (second, 1)
    assert first == sums(compare(*plugins.command("local:a run:a"), env=THREE)[0])[0]


def test_intels_library_that_is_bound_to_its_runtime_passes_through(plugins):
    _, stats = compare(*plugins.command("deep:a+mkl run:a+mkl"), env=THREE)
    assert (stats["regions"], stats["pass_through_causes"]) == (0, ["a+mkl.so is bound directly to its libgomp"])


@needs_two_cpus
@pytest.mark.heavy
@pytest.mark.parametrize("setting", ["KMP_HW_SUBSET=1c", "OMP_PROC_BIND=true", "KMP_AFFINITY=compact"])
def test_binding_on_intels_runtime(tmp_path, setting):
    source = tmp_path / "masks.c"
    source.write_text(
        "#define _GNU_SOURCE\n#include <sched.h>\n#include <stdio.h>\nint main(void) {\n"
        "#pragma omp parallel num_threads(2)\n"
        '{ cpu_set_t mask; sched_getaffinity(0, sizeof mask, &mask); printf("%d\\n", CPU_COUNT(&mask) < CPUS); } }'
    )
    code = build(source, tmp_path / "masks.o", "-c", f"-DCPUS={len(CPUS)}", compiler="clang")
    runtime = intels_runtime()
    program = build(code, tmp_path / "masks", runtime, f"-Wl,-rpath,{runtime.parent}", compiler="gcc", openmp=False)
    assert compare(program, env=dict([setting.split("=")]))[0] == "1\n1\n"
