"""manylinux_2_28 for real: conda-forge's copy of glibc 2.28, with its loader and a compiler for it."""

import itertools
import json
import platform

import pytest

from tests.runtime.harness import PROGRAMS, assert_served, at_random
from tests.support.commands import run
from tests.support.compiling import build
from tests.support.conda import conda_environment
from tests.support.runtime_builds import build_libraries
from tests.support.waiting import wait_for

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.timeout(1200),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the toolchain is for x86-64"),
]
PACKAGES = ("gcc_linux-64=14", "sysroot_linux-64=2.28")
TARGET = "x86_64-conda-linux-gnu"
REPORT_VERSION = """
#include <gnu/libc-version.h>
#include <stdio.h>
__attribute__((constructor)) static void report(void) { fputs(gnu_get_libc_version(), stderr); }
"""


@pytest.fixture(scope="module")
def toolchain():
    return conda_environment(*PACKAGES)


def test_the_libraries_build_without_warnings(toolchain):
    settings = (f"-DCMAKE_C_COMPILER={toolchain}/bin/{TARGET}-gcc", "-DUNSPIN_WERROR=ON")
    assert {path.name for path in build_libraries(*settings).glob("*.so")} == {
        "libunspin.so",
        "libunspin_observer.so",
        "libunspin_relay.so",
    }


@pytest.mark.parametrize(
    "command",
    [
        "served/loops.c",
        "served/tasks.c",
        "surviving/fork_beside_regions.c",
        "served/callers.c",
        "folded/member_state.c thread_locals",
        "folded/waits.c pipes",
        "folded/handlers.c sent_by_pthread_kill",
        "folded/children.c by_pthread_create",
    ],
)
def test_the_wheels_runtime_serves_and_folds_a_program(toolchain, installed, tmp_path, command):
    name, *arguments = command.split()
    system = toolchain / TARGET / "sysroot/lib64"
    (reporter := tmp_path / "version.c").write_text(REPORT_VERSION)
    linking = f"-Wl,--dynamic-linker={system}/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath={system}:{toolchain}/lib"
    program = build(
        PROGRAMS / name, tmp_path / "program", reporter, linking, "-lrt", compiler=f"{toolchain}/bin/{TARGET}-gcc"
    )
    stats, seeds = tmp_path / "stats.json", itertools.count(1)

    def regions_folded():
        env = at_random(next(seeds)) | {"OMP_NUM_THREADS": 4, "EXPECT_GUESTS": 1}
        result = run(installed / "unspin", "run", "-q", "--stats", stats, program, *arguments, env=env)
        assert result.stderr == "2.28"
        assert_served(counts := json.loads(stats.read_text()))
        return counts["regions_folded"]

    wait_for(regions_folded)  # a caller that loses its CPU is rescued before any guest begins
