"""unspin's libraries, built with a sanitizer, with another compiler or for another machine."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.once import made_once

ROOT = Path(__file__).parents[2]
SANITIZERS = {"thread": "libtsan.so", "address": "libasan.so", "undefined": "libubsan.so"}
SANITIZER_OPTIONS = {"TSAN_OPTIONS": "halt_on_error=1 die_after_fork=0 atexit_sleep_ms=0"}
CROSS_COMPILERS = {".c": "aarch64-linux-gnu-gcc", ".cpp": "aarch64-linux-gnu-g++"}


def build_libraries(*settings):
    """The folder with the libraries that CMake builds from these settings."""
    if not shutil.which("cmake"):
        pytest.skip("cmake is not installed")

    def make(folder):
        run("cmake", "-S", ROOT, "-B", folder, "-DCMAKE_BUILD_TYPE=Release", *settings)
        run("cmake", "--build", folder, "--parallel", len(os.sched_getaffinity(0)), timeout=280)

    return made_once(make, "cmake", settings) / "native"


def support_library(sanitizer):
    return run("gcc", f"-print-file-name={SANITIZERS[sanitizer]}").stdout.strip()


def preloading(*libraries):
    # Sanitizers need fixed address ranges, which a kernel that randomizes widely may already have used.
    preload = ":".join(map(str, libraries))
    return ("setarch", platform.machine(), "--addr-no-randomize", "env", f"LD_PRELOAD={preload}")


def sanitizer_flags(sanitizer):
    return (f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-g1")


def sanitized_libraries(sanitizer):
    return build_libraries(f"-DCMAKE_C_FLAGS_RELEASE=-O1 {' '.join(sanitizer_flags(sanitizer))}")


def sanitized(sanitizer):
    """The words to put before a command to run it on the runtime as this sanitizer builds it."""
    return preloading(support_library(sanitizer), sanitized_libraries(sanitizer) / "libunspin.so")


def built_by_clang():
    """The words to put before a command to run it on the runtime as clang builds it."""
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    return preloading(build_libraries("-DCMAKE_C_COMPILER=clang", "-DUNSPIN_WERROR=ON") / "libunspin.so")


def emulated():
    """The words to put before an aarch64 program to run it on the runtime. The last two load that."""
    compiler = CROSS_COMPILERS[".c"]
    if not (shutil.which(compiler) and shutil.which("qemu-aarch64")):
        pytest.skip(f"needs {compiler} and qemu-aarch64")
    settings = ("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64", f"-DCMAKE_C_COMPILER={compiler}")
    runtime = build_libraries("-DUNSPIN_WERROR=ON", *settings) / "libunspin.so"
    system = Path(run(compiler, "-print-file-name=libc.so.6").stdout.strip()).resolve().parents[1]
    return ("env", "-u", "LD_PRELOAD", "qemu-aarch64", "-L", system, "-E", f"LD_PRELOAD={runtime}")
