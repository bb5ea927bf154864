"""Builds programs with clang, and compares them on LLVM's runtime and on ours."""

import platform

import pytest

from tests.runtime.harness import Programs

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
# The programs of tests/runtime that clang compiles, and that expect nothing of libgomp in particular.
PORTABLE = [
    *(f"served/{name}.c" for name in ("barriers", "callers", "exclusion", "nesting", "ordered", "sections")),
    *(f"served/{name}.c" for name in ("settings", "task_dependences", "team", "thread_state")),
    "served/objects.cpp",
    "../../kmp/programs/bits.c",
]


def clang_programs(folder, *flags):
    return Programs(folder, "-latomic", *flags, compilers={".c": "clang", ".cpp": "clang++"})
