"""Registers that belong to the thread, as AMX's tiles do, go with a member and leave nothing behind."""

from pathlib import Path

from tests.kmp.harness import needs_x86
from tests.runtime.harness import PROGRAMS
from tests.support.commands import run
from tests.support.compiling import build

NATIVE = Path(__file__).parents[2] / "native"


@needs_x86
def test_registers_that_no_call_saves(tmp_path):
    sources = (NATIVE / "fold/x86_64/context.c", NATIVE / "base/system.c")
    flags = ("-D_GNU_SOURCE", "-DTILE_COMPONENTS=1", f"-I{NATIVE}", *sources)
    assert run(build(PROGRAMS / "moved_state.c", tmp_path / "moved", *flags, openmp=False)).stdout == "0 42\n"
