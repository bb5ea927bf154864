"""`unspin install` and `uninstall`: Python's start-up files, and the environment's own copy of what they run.

The copy needs nothing outside the environment, so it works whatever becomes of the unspin that made it.
Either command may be killed at any step, so all that it leaves in between is recognisably unspin's, and inert.
"""

import contextlib
import errno
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from unspin import native
from unspin.errors import UnspinError
from unspin.launch.preload import library_for
from unspin.plan.environment import user_environment
from unspin.startup import inside
from unspin.system.spawning import without_posix_spawn
from unspin.version import __version__

PACKAGE = "_unspin"
# Read in the order of their names, and another may import a library. Python 3.15 and later skip the import line of
# a .pth file where they can read a .start file of the same name (PEP 829).
_PTH_NAME, _START_NAME = "00-unspin.pth", "00-unspin.start"
_HEADING = "# Written by `unspin install`, and removed by `unspin uninstall`.\n"
# Python would report an error in this line at every start, as when the copy has been deleted by hand.
_PTH = _HEADING + f'import sys; exec("try: import {PACKAGE}; {PACKAGE}.start()\\nexcept Exception: pass", {{}})\n'
# This form can catch no error. So it lies in the copy, behind a link, which Python passes over if the copy is gone.
_START = _HEADING + f"{PACKAGE}:start\n"
_DRAFT_PREFIX = f"{PACKAGE}-draft-"
_DRAFT_DIGITS = 16
_ORIGIN_NAME = "origin.json"
_ENTRY_NAME = "__init__.py"
_ENTRY_MARK = f"from {PACKAGE}.launch."
# It holds the names that no start has the time to work out. Python may read a start-up file more than once.
_ENTRY = f"""_has_started = False


def start():
    global _has_started
    if not _has_started:
        _has_started = True
        try:
            {_ENTRY_MARK}on_python_start import start

            start({(*inside.HOOKS, *inside.SIZED_BY_VARIABLE)!r})
        except Exception:
            pass  # `unspin status` finds the damage
"""
_COPIED = (
    *("errors.py", "native.py", "tables.py", "version.py", "words.py"),
    *("catalog", "system", "startup", "plan", "launch", "api"),
)
_OLDEST_PYTHON = [3, 11]
_TIMEOUT_SECONDS = 120
_QUESTION = f"""
import json, os, sys, sysconfig
print("\\n" + json.dumps([sys.prefix, sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), sys.version_info[:2],
    sys.prefix != getattr(sys, "base_prefix", sys.prefix), getattr(sys.modules.get("{PACKAGE}"), "__file__", None)]))
"""
# Unchecked, since an image's layers and copies of an environment change the times that Python would compare.
_COMPILE = ("-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash")


class Target(NamedTuple):
    """A Python, and the environment that it runs."""

    python: str
    prefix: str
    site_packages: str
    standard_library: str
    version: list[int]
    is_virtual: bool
    started_copy: str | None = None  # the `__init__.py` of the copy that ran as it started

    @property
    def pth(self) -> Path:
        return Path(self.site_packages, _PTH_NAME)

    @property
    def start(self) -> Path:
        return Path(self.site_packages, _START_NAME)

    @property
    def has_start_up_file(self) -> bool:
        return self.pth.exists() or self.start.exists()

    @property
    def package(self) -> Path:
        return Path(self.site_packages, PACKAGE)

    def inherited(self) -> "Target | None":
        """With another's site-packages, where that is what turns unspin on, as under --system-site-packages."""
        if self.started_copy and not self.has_start_up_file:
            return self._replace(site_packages=str(Path(self.started_copy).parents[1]))
        return None


@without_posix_spawn()
def run_python(
    python: str, *arguments: str, environ: Mapping[str, str] | None = None, pass_fds: tuple[int, ...] = ()
) -> subprocess.CompletedProcess[str]:
    """Leaves no bytecode in the environment, and imports nothing from the working folder."""
    environ = user_environment(os.environ) if environ is None else environ
    try:
        return subprocess.run(
            [python, "-I", "-B", *arguments],
            env=environ,
            stdin=subprocess.DEVNULL,
            pass_fds=pass_fds,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise UnspinError(f"cannot run {python}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise UnspinError(f"{python} gave no answer within {_TIMEOUT_SECONDS} s") from None


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def target_of(python: str) -> Target:
    answer = run_python(python, "-c", _QUESTION)
    try:
        return Target(python, *json.loads(last_line(answer.stdout)))
    except (ValueError, TypeError):
        said = last_line(answer.stderr)[:200]
        raise UnspinError(f"{python} did not answer as Python 3 does" + (f": {said!r}" if said else "")) from None


def install(target: Target) -> list[Path]:
    """Returns the files of the copy. An earlier installation is replaced."""
    _check_is_suitable(target)
    files = _files_for(target)
    origin = {"version": __version__, "digest": _digest(files), "python": sys.executable}
    files[_ORIGIN_NAME] = json.dumps(origin).encode()
    with _changing(target) as lock:
        copy, pth, start = (_new_draft(target) for _ in range(3))
        for name, data in files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(data)
        pth.write_text(_PTH)
        start.symlink_to(Path(PACKAGE, _START_NAME))
        # The compiler holds the lock too, since it goes on writing if this process is killed.
        compiled = run_python(target.python, *_COMPILE, "-d", str(target.package), str(copy), pass_fds=(lock,))
        if compiled.returncode:
            raise UnspinError(f"{target.python} cannot compile unspin: {last_line(compiled.stdout + compiled.stderr)}")
        # Pythons may be starting meanwhile, so each change is one rename.
        pth.replace(target.pth)
        start.replace(target.start)
        _withdraw_copy(target)
        copy.rename(target.package)
        return [path for path in target.package.rglob("*") if path.is_file()]


def uninstall(target: Target) -> list[Path]:
    """Returns what it removed."""
    if not os.path.isdir(target.site_packages):
        return []
    with _changing(target):
        present = list(filter(os.path.lexists, (target.pth, target.start, target.package, *_drafts(target))))
        _withdraw_copy(target)
        for path in (target.start, target.pth):
            if path in present:
                path.unlink()
    return present


def installed_version(target: Target) -> tuple[str, bool] | None:
    """The version of the environment's copy, and whether `install` would now write the same."""
    try:
        origin = json.loads((target.package / _ORIGIN_NAME).read_bytes())
        return str(origin["version"]), origin["digest"] == _digest(_files_for(target))
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextlib.contextmanager
def _changing(target: Target) -> Iterator[int]:
    """One command at a time, which ends by removing its own drafts and those of any that was killed."""
    if sys.platform == "win32":
        raise UnspinError("an environment cannot be changed on Windows: use `unspin run`")
    try:
        with _locked(target.site_packages) as lock:
            _check_is_ours(target)
            try:
                yield lock
            finally:
                for draft in _drafts(target):
                    _remove(draft)
    except OSError as error:
        raise UnspinError(f"cannot change {target.site_packages}: {error.strerror}") from None


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[int]:
    """Locks the folder itself, since a lock file would be one more thing to leave behind."""
    import fcntl

    lock = os.open(folder, os.O_RDONLY)
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    try:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise UnspinError(f"another process has kept {folder} locked for {_TIMEOUT_SECONDS} s") from None
                time.sleep(0.05)
            except OSError:
                break  # some cluster file systems have no locks
        yield lock
    finally:
        os.close(lock)


def _new_draft(target: Target) -> Path:
    """A name for something on its way in or out, which Python neither imports nor reads."""
    return Path(target.site_packages, _DRAFT_PREFIX + os.urandom(_DRAFT_DIGITS // 2).hex())


def _drafts(target: Target) -> list[Path]:
    return sorted(Path(target.site_packages).glob(_DRAFT_PREFIX + "[0-9a-f]" * _DRAFT_DIGITS))


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _withdraw_copy(target: Target) -> None:
    if not target.package.exists():
        return
    try:
        target.package.rename(_new_draft(target))
    except OSError as error:
        # A folder in an image's layer cannot be renamed, and a full disk may have no room for a name.
        if error.errno not in (errno.EXDEV, errno.ENOSPC, errno.EDQUOT):
            raise
        # What turns the copy on goes first, and what shows it to be ours goes last.
        order = {_START_NAME: -2, _ENTRY_NAME: -1, _ORIGIN_NAME: 1}
        for path in sorted(target.package.iterdir(), key=lambda path: order.get(path.name, 0)):
            _remove(path)
        target.package.rmdir()


def _check_is_suitable(target: Target) -> None:
    instead = "use `unspin run`, or give --python a venv, uv or conda environment of your own"
    if not (target.is_virtual or Path(target.prefix, "conda-meta").is_dir()):
        is_managed = target.prefix in ("/", "/usr") or Path(target.standard_library, "EXTERNALLY-MANAGED").exists()
        # The Python of an image, into which pip has put unspin itself, is that image's one environment.
        if is_managed or os.path.realpath(target.prefix) != os.path.realpath(sys.prefix):
            raise UnspinError(f"{target.python} is a system Python, which other programs rely on: {instead}")
    if target.version < _OLDEST_PYTHON:
        have, need = (".".join(map(str, version)) for version in (target.version, _OLDEST_PYTHON))
        raise UnspinError(f"{target.python} is Python {have}, and `unspin install` needs {need}: use `unspin run`")
    # By its mode too, since root may write anywhere.
    if not (os.access(target.site_packages, os.W_OK) and os.stat(target.site_packages).st_mode & 0o222):
        raise UnspinError(f"{target.site_packages} is read-only: {instead}")


def _check_is_ours(target: Target) -> None:
    if os.path.lexists(target.package) and not _is_our_copy(target):
        raise UnspinError(f"{target.package} was not written by unspin, so it stays: move it away first")


def _is_our_copy(target: Target) -> bool:
    """Even a damaged one, or the empty folder of one whose removal was killed."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        if {"version", "digest", "python"} <= set(json.loads((target.package / _ORIGIN_NAME).read_bytes())):
            return True
    with contextlib.suppress(OSError):
        if _ENTRY_MARK.encode() in (target.package / _ENTRY_NAME).read_bytes():
            return True
    return target.pth.exists() and target.package.is_dir() and not any(target.package.iterdir())


def _files_for(target: Target) -> dict[str, bytes]:
    root = Path(native.__file__).parent
    sources = (path for name in _COPIED for path in (root / name, *(root / name).rglob("*")) if path.suffix == ".py")
    files = {path.relative_to(root).as_posix(): _renamed(path.read_bytes()) for path in sources}
    files |= {_ENTRY_NAME: _ENTRY.encode(), _START_NAME: _START.encode()}
    # Not imported, since that sets KMP_DUPLICATE_LIB_OK.
    files["threadpoolctl.py"] = Path(str(getattr(find_spec("threadpoolctl"), "origin", ""))).read_bytes()
    for name in (native.RUNTIME, native.RELAY):
        if library := library_for(target.python, os.environ, name).path:
            files[f"lib/{name}"] = Path(library).read_bytes()
    return files


def _renamed(source: bytes) -> bytes:
    """Makes a file import from the copy, which so never mixes with an unspin that the environment has."""
    source = re.sub(rb"(?m)^( *from )unspin\b", rb"\1" + PACKAGE.encode(), source)
    return re.sub(rb"(?m)^( *)(import threadpoolctl)$", rb"\1from %b \2" % PACKAGE.encode(), source)


def _digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(name.encode() + files[name] for name in sorted(files))).hexdigest()
