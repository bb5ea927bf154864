"""Libraries on separate OpenMP runtimes, and the host program that loads them."""

import importlib.metadata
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
    "locking": ("libgomp-a.so", ()),
}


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
        return ":".join([action, *(word if word.isdigit() else str(self.path(word)) for word in arguments)])

    def _build(self, name, output):
        if name in ("future", "bare_future"):
            script = self._folder / "future.map"
            script.write_text("GOMP_99.0 { global: GOMP_*; };")
            runtime = self._folder / "libfuture.so"
            build(_SOURCES / "future_runtime.c", runtime, *_SHARED, f"-Wl,--version-script={script}", "-ldl")
            build(
                _SOURCES / "future_plugin.c", output, *_SHARED, runtime, *(["-nostartfiles"] if "bare" in name else [])
            )
        elif name == "llvm":
            try:
                build(_SOURCES / "plugin.c", output, *_SHARED, compiler="clang")
            except AssertionError as error:
                if "omp.h" not in str(error):
                    raise
                pytest.skip("clang has no OpenMP runtime")
        elif name == "intel":
            files = importlib.metadata.files("intel-openmp")
            runtime = next(file.locate() for file in files if file.name == "libiomp5.so")
            code = build(_SOURCES / "plugin.c", output.with_suffix(".o"), "-c", "-fPIC", compiler="clang")
            build(code, output, *_SHARED, runtime, f"-Wl,-rpath,{runtime.parent}", compiler="gcc", openmp=False)
        elif name == "unversioned":
            # As MKL's GNU layer is, it is linked to no runtime.
            code = build(_SOURCES / "plugin.c", output.with_suffix(".o"), "-c", "-fPIC")
            build(code, output, *_SHARED, compiler="gcc", openmp=False)
        else:
            runtime, defines = _GNU_PLUGINS[name]
            source = _SOURCES / ("locking.c" if name == "locking" else "plugin.c")
            code = build(source, output.with_suffix(".o"), "-c", "-fPIC", *defines)
            build(code, output, *_SHARED, f"-L{self._folder}", f"-l:{runtime}", compiler="gcc", openmp=False)
