"""The cure under the sanitizers, and on NumPy's aarch64 wheel under qemu-user."""

import pytest

from tests.cure.support import build_graphs, graphs_result, on_cpus
from tests.openblas.builds import cured, openblas, stand_in
from tests.support.commands import UNSPIN, run
from tests.support.runtime_builds import CROSS_COMPILERS, SANITIZER_OPTIONS, emulated, sanitized, sanitizer_flags

pytestmark = pytest.mark.heavy
CROSS = CROSS_COMPILERS[".c"]
# Emulating the vector kernels of a newer processor takes many times as long.
SIMPLE_ARM = {"QEMU_CPU": "cortex-a72", "OPENBLAS_CORETYPE": "ARMV8"}


@pytest.fixture(scope="module")
def on_aarch64():
    return emulated()


@pytest.mark.parametrize("scenario", ["callers", "resize", "dlclose"])
def test_numpys_aarch64_wheel_gives_stocks_bits(program, on_aarch64, scenario):
    command = (program("client", compiler=CROSS), scenario, openblas("numpy-aarch64"))
    expected = run(*on_aarch64[:-2], *command, env=SIMPLE_ARM, timeout=250).stdout
    assert len(expected.split()) > 3
    assert cured(*on_aarch64, *command, env=SIMPLE_ARM, timeout=250) == expected


def test_wide_products_on_aarch64(program, on_aarch64):
    command = (program("crowd", compiler=CROSS), openblas("numpy-aarch64"), 3, 6, 0, "nt")
    assert cured(*on_aarch64, *command, env=SIMPLE_ARM, timeout=250) == "0\n"


@pytest.mark.parametrize("protection", ["none", "standard"])
def test_a_stale_buffer_is_taken_away_on_aarch64(program, on_aarch64, tmp_path, protection):
    library = stand_in(tmp_path, "waits", "-DHAS_POOL", f"-mbranch-protection={protection}", compiler=CROSS)
    assert cured(*on_aarch64, program("run_stand_in", compiler=CROSS), library) == "no stale buffer\n1\n"


def test_registers_and_flags_survive_on_aarch64(program, on_aarch64, tmp_path):
    *prefix, preload = on_aarch64
    clobbering = program("clobbering_yield", "-shared", "-fPIC", compiler=CROSS)
    command = (program("run_stand_in", compiler=CROSS), stand_in(tmp_path, "keeps_registers", compiler=CROSS))
    assert cured(*prefix, f"{preload}:{clobbering}", *command) == "1\n"


@pytest.mark.parametrize(
    ("form", "scenario", "members", "threads"),
    [
        ("TWO_BRANCHES", "idle", 2, None),
        ("TWO_BRANCHES", "kept", 8, "1"),
        ("TWO_BRANCHES", "custom", 4, "4"),
        ("ONE_BRANCH", "kept", 3, "3"),
    ],
)
def test_ggmls_pool_on_aarch64(on_aarch64, tmp_path, form, scenario, members, threads):
    command = (build_graphs(tmp_path, f"-D{form}", compiler=CROSS), scenario, members)
    result, used = run(UNSPIN, "run", *on_cpus(1 if threads else 2), *on_aarch64, *command).stdout.split()
    assert int(result) == graphs_result(members)
    assert threads in (None, used)


@pytest.mark.parametrize("sanitizer", ["address", "undefined"])
def test_under_a_sanitizer(program, sanitizer):
    prefix, flags = sanitized(sanitizer), sanitizer_flags(sanitizer)
    arguments = ("callers", openblas("debian-pthread"))
    expected = run(program("client"), *arguments).stdout
    assert cured(*prefix, program("client", *flags), *arguments, env=SANITIZER_OPTIONS) == expected
