"""Libraries on separate OpenMP runtimes, and the host program that loads them."""

import importlib.metadata
import shutil
from pathlib import Path

import pytest

from tests.runtime.harness import PROGRAMS
from tests.support.commands import run
from tests.support.compiling import build

_SOURCES = PROGRAMS / "loading"
_SHARED = ("-shared", "-fPIC", "-Wl,-rpath,$ORIGIN")
# name: (the libgomp that it links to, its variant of plugin.c)
_GNU_PLUGINS = {
    "system": ("libgomp.so.1", ()),
    "a": ("libgomp-a.so", ()),
    "b": ("libgomp-b.so", ()),
    "silent": ("libgomp-b.so", ("-DNO_COUNT_QUERY",)),
    "eager": ("libgomp-a.so", ("-DREGION_AT_LOAD",)),
    "cancels": ("libgomp.so.1", ("-DCANCELS",)),
    "pointer": ("libgomp.so.1", ("-DKEEPS_POINTER",)),
    "locking": ("libgomp-a.so", ()),
}
_FUNCTIONS = ("keep_state", "check_import", "probe_for_llvm", "omp_get_num_threads")
# A name may end in one of these, for another way to link it.
_LINKING = {"+init": ("-Wl,-init,set_up",), "+bare": ("-nostartfiles",), "+mkl": ("-Wl,-soname,libmkl_stand_in.so",)}


class Plugins:
    def __init__(self, folder, *host_flags):
        self._folder = folder
        self._host = build(_SOURCES / "host.c", folder / "host", "-ldl", *host_flags, openmp=False)
        system = Path(run("gcc", "-print-file-name=libgomp.so.1").stdout.strip()).read_bytes()
        # Wheels bundle libgomp under another soname. These have the original's length, so nothing else moves.
        for name in ("libgomp-a.so", "libgomp-b.so"):
            (folder / name).write_bytes(system.replace(b"libgomp.so.1\0", name.encode() + b"\0"))

    def command(self, steps):
        """The host's command line for steps such as "local:a limit:a:3 run:a"."""
        return [self._host, *(self._with_paths(*step.split(":")) for step in steps.split())]

    def path(self, name):
        output = self._folder / f"{name}.so"
        if not output.exists():
            self._build(name, output)
        return output

    def _with_paths(self, action, *arguments):
        return ":".join(
            [action, *(word if word.isdigit() or word in _FUNCTIONS else str(self.path(word)) for word in arguments)]
        )

    def _build(self, name, output):
        base, plus, way = name.partition("+")
        shared = (*_SHARED, *_LINKING.get(plus + way, ()), "-ldl")
        if base == "future":
            script = self._folder / "future.map"
            script.write_text("GOMP_99.0 { global: GOMP_*; };")
            runtime = self._folder / "libfuture.so"
            if not runtime.exists():
                build(_SOURCES / "future_runtime.c", runtime, *_SHARED, f"-Wl,--version-script={script}", "-ldl")
            build(_SOURCES / "future_plugin.c", output, *shared, runtime)
            return
        if base == "stubs":
            build(_SOURCES / "stubs.c", output, *shared, openmp=False)
            return
        if base == "looks_up":
            build(_SOURCES / "looks_up.c", output, *shared, "-Wl,--no-as-needed", "-l:libgomp.so.1", openmp=False)
            return
        kind, _, variant = base.partition("_")
        source = _SOURCES / (
            "unknown_plugin.c" if variant == "unknown" else "locking.c" if base == "locking" else "plugin.c"
        )
        defines = ["-DCHECKS_IMPORT"] if way == "mkl" else []
        if kind in ("llvm", "intel"):
            runtime = intels_runtime() if kind == "intel" else llvms_runtime()
            compiler, libraries = "clang", [] if variant == "unversioned" else [runtime, f"-Wl,-rpath,{runtime.parent}"]
        elif base.endswith("unversioned"):
            # As MKL's layers are, it is linked to no runtime.
            compiler, libraries, defines = "gcc", [], defines + ["-DNO_COUNT_QUERY"] * (kind == "silent")
        else:
            runtime, more = _GNU_PLUGINS[base]
            compiler, libraries, defines = "gcc", [f"-L{self._folder}", f"-l:{runtime}"], [*defines, *more]
        code = build(source, output.with_suffix(".o"), "-c", "-fPIC", *defines, compiler=compiler)
        build(code, output, *shared, *libraries, compiler="gcc", openmp=False)


def llvms_runtime():
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    runtime = Path(run("clang", "-print-file-name=libomp.so.5").stdout.strip())
    if not runtime.is_absolute():
        pytest.skip("clang has no OpenMP runtime")
    return runtime


def intels_runtime():
    return next(file.locate() for file in importlib.metadata.files("intel-openmp") if file.name == "libiomp5.so")
