"""Builds programs with clang, and compares them on LLVM's runtime and on ours."""

import platform

import pytest

from tests.runtime.harness import Programs
from tests.runtime.plugins import llvms_runtime

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
# The programs of tests/runtime that clang compiles, and that expect nothing of libgomp in particular.
PORTABLE = [
    *(f"served/{name}.c" for name in ("barriers", "callers", "exclusion", "nesting", "ordered", "sections")),
    *(f"served/{name}.c" for name in ("settings", "task_dependences", "team", "thread_state")),
    "served/objects.cpp",
    "../../kmp/programs/bits.c",
    "../../kmp/programs/older_forms.c",
    "../../kmp/programs/cooperation.c",
]
# Those that LLVM's runtime runs correctly when gcc has compiled them.
FROM_GCC = [
    *(f"served/{name}.c" for name in ("barriers", "callers", "exclusion", "sections", "thread_state")),
    *(f"served/{name}.c" for name in ("task_dependences", "cancellation_off")),
    "../../kmp/programs/cooperation.c",
]


def as_in_conda(folder):
    """Settings under which libgomp.so.1 is LLVM's runtime."""
    if not (folder / "libgomp.so.1").exists():
        (folder / "libgomp.so.1").symlink_to(llvms_runtime())
    return {"LD_LIBRARY_PATH": folder}


def clang_programs(folder, *flags):
    return Programs(folder, "-latomic", *flags, compilers={".c": "clang", ".cpp": "clang++"})
