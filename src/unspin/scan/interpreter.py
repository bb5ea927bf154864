"""Asks a Python interpreter where its packages are, without running any of their code."""

import os
import shutil
import subprocess

import msgspec

from unspin.errors import UnspinError
from unspin.system.spawning import without_posix_spawn

_TIMEOUT_SECONDS = 30
# It runs under -S, and then sets up the path with .pth imports, .start files and sitecustomize turned off.
_QUESTION = """
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import json, os, pkgutil, site
pkgutil.resolve_name = lambda *arguments, **options: lambda: None
vars(site).update(dict.fromkeys(["exec", "execsitecustomize", "execusercustomize"], lambda *arguments: None))
site.main()
try:
    libc = os.confstr("CS_GNU_LIBC_VERSION")
except (AttributeError, OSError, ValueError):
    libc = None
print("\\n" + json.dumps({"version": sys.version.split()[0], "prefix": sys.prefix, "path": sys.path, "libc": libc}))
"""


class Interpreter(msgspec.Struct):
    version: str
    prefix: str
    path: list[str]
    libc: str | None


def find_python(name: str | None, folder_advice: str = "; for a folder of packages, give --site-packages") -> str:
    """`name` may be a path, a command or an environment's folder. The default is the `python` on PATH."""
    if name is None:
        found = shutil.which("python") or shutil.which("python3")
        problem = "there is no python on PATH: give --python PATH or --site-packages DIR"
    elif os.path.isdir(name):
        candidates = (os.path.join(name, inner) for inner in ("bin/python", "Scripts/python.exe", "python.exe"))
        found = next(filter(os.path.isfile, candidates), None)
        problem = f"{name} is a folder with no Python interpreter{folder_advice}"
    else:
        found = shutil.which(name) or shutil.which(os.path.abspath(name))
        problem = f"{name} is not executable" if os.path.exists(name) else f"there is no interpreter {name!r}"
    if found is None:
        raise UnspinError(problem)
    # A virtual environment's python is a link, which must not be resolved.
    return os.path.abspath(found)


@without_posix_spawn()
def ask(python: str) -> Interpreter:
    try:
        answer = subprocess.run(
            [python, "-S", "-c", _QUESTION], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except OSError as error:
        raise UnspinError(f"cannot run {python}: {error.strerror}; --site-packages DIR needs no interpreter") from None
    except subprocess.TimeoutExpired:
        raise UnspinError(f"{python} gave no answer within {_TIMEOUT_SECONDS} s") from None
    try:
        return msgspec.json.decode(answer.stdout.strip().rpartition(b"\n")[2], type=Interpreter)
    except msgspec.DecodeError:
        said = answer.stderr.decode(errors="replace").strip().partition("\n")[0][:200]
        raise UnspinError(f"{python} did not answer as Python 3 does" + (f": {said!r}" if said else "")) from None
