"""Finds the libraries that a command can load, without running it."""

import contextlib
import glob
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from unspin.catalog import POOLS
from unspin.errors import UnspinError
from unspin.launch.preload import behind_interpreters
from unspin.scan import interpreter
from unspin.system.elf import Elf
from unspin.system.files import head, mapped

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
_SHELL = re.compile(r"(?:a|ba|da|k|z)?sh")
# These run a command that is among their arguments.
_LAUNCHERS = re.compile(
    r"env|nice|ionice|nohup|setsid|stdbuf|time|timeout|taskset|numactl|chrt|prlimit|xargs|parallel|sudo|srun|mpirun.*"
    r"|mpiexec.*|uv|pixi|(?:micro)?mamba"
)
_MAX_SCRIPT_BYTES = 1 << 16
_MOST_PROGRAMS = 64
_TIMEOUT_SECONDS = 10
# In a folder of packages: where wheels keep what they bring, and the modules that link to a BLAS from elsewhere.
_BUNDLED = ("*.libs", "*/.libs", *(folder for pool in POOLS.values() if pool.cure for folder in pool.cure.folders))
_LINKING = ("numpy/linalg/_umath_linalg*.so", "scipy/linalg/_fblas*.so", "torch/lib/libtorch_cpu.so")


def loadable_files(program: str, arguments: Sequence[str], environ: Mapping[str, str]) -> set[str]:
    """Those that it links to, or that its Python has installed; the same for each program that it names."""
    found: set[str] = set()
    for each in _programs(program, arguments, environ):
        linked = _linked_to(each, each, environ)
        found.update(linked, _ggml_backends(each, linked))
        if _PYTHON.fullmatch(os.path.basename(each)):
            with contextlib.suppress(UnspinError):
                found.update(_installed_for(each, environ))
    return found


def _programs(program: str, arguments: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    found = [program]
    for each in found:
        runner = behind_interpreters(each)
        name = os.path.basename(runner)
        is_launcher = bool(_SHELL.fullmatch(name) or _LAUNCHERS.fullmatch(name))
        words = [runner, *_words_of_script(each, is_shells=is_launcher)] if runner != each else []
        if is_launcher and runner == each:
            scripts = (word for word in arguments if _SHELL.fullmatch(name) and os.path.isfile(word))
            words += [
                *_split(" ".join(arguments)),
                *(word for path in scripts for word in _words_of_script(path, True)),
            ]
        if os.path.basename(each) in ("R", "Rscript"):
            homes = (os.path.dirname(os.path.realpath(each)) + up for up in ("", "/../lib/R/bin", "/../lib64/R/bin"))
            words += [f"{home}/exec/R" for home in homes]
        paths = (shutil.which(word, path=environ.get("PATH")) for word in dict.fromkeys(words))
        found += [path for path in dict.fromkeys(paths) if path and path not in found][: _MOST_PROGRAMS - len(found)]
    return found


def _words_of_script(path: str, is_shells: bool) -> list[str]:
    """Only a shell's script names programs past its first line."""
    text = os.fsdecode(head(path, _MAX_SCRIPT_BYTES))
    if "\0" in text or not is_shells:
        return []
    first, _, rest = text.partition("\n")
    words = _split(first.removeprefix("#!"))
    is_for_a_shell = not first.startswith("#!") or any(_SHELL.fullmatch(os.path.basename(word)) for word in words)
    return words + (_split(re.sub(r"(?m)^\s*#.*", "", rest)) if is_for_a_shell else [])


def _split(text: str) -> list[str]:
    return re.findall(r"[\w./+-]+", text)


def _linked_to(path: str, program: str, environ: Mapping[str, str]) -> set[str]:
    """As the program's loader lists them, which runs none of their code."""
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
        with mapped(program) as image:
            loader = os.fsdecode(Elf(image).interpreter() or b"")
        # A file can name any program as its loader.
        if re.fullmatch(r"/(?:usr/)?lib(?:64)?/ld-[\w.-]+", loader):
            search = {name: environ[name] for name in ("LD_LIBRARY_PATH",) if name in environ}
            command = [loader, "--list", os.path.realpath(path)]
            listing = subprocess.run(command, env=search, capture_output=True, timeout=_TIMEOUT_SECONDS).stdout
            return set(re.findall(r"(?m)(?:=> |^\s+)(/.*) \(0x", os.fsdecode(listing)))
    return set()


def _ggml_backends(program: str, linked: set[str]) -> Iterator[str]:
    """ggml opens one of them as it starts."""
    home = os.path.dirname(os.path.realpath(program))
    folders = [os.path.dirname(path) for path in linked if os.path.basename(path).startswith("libggml")]
    folders += [f"{home}/../lib/ollama"] if os.path.basename(program) == "ollama" else [home] * bool(folders)
    for folder in folders:
        yield from glob.glob(os.path.join(glob.escape(folder), "libggml*"))


def _installed_for(python: str, environ: Mapping[str, str]) -> Iterator[str]:
    for folder in map(glob.escape, interpreter.ask(os.path.abspath(python)).path):
        for pattern in _BUNDLED:
            yield from glob.glob(os.path.join(folder, pattern, "*"))
        for module in (path for pattern in _LINKING for path in glob.glob(os.path.join(folder, pattern))):
            yield from _linked_to(module, python, environ)
