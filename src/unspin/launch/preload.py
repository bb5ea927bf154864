"""Gives a shipped library a path that LD_PRELOAD can hold, and says when a program cannot take it."""

import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence

from unspin import native, startup
from unspin.launch.caveat import count_caveat, llvm_caveat
from unspin.plan.config import OUR_RUNTIME, PROGRAM_RUNTIME, RUNTIMES
from unspin.plan.planner import Runtime
from unspin.startup import handover
from unspin.startup.handover import UNUSABLE_IN_PRELOAD
from unspin.system.elf import MAGIC, Elf
from unspin.system.files import head

_HEAD_BYTES = 8192
_MAX_INTERPRETER_DEPTH = 4
_IS_STATIC = "is statically linked"
_SHELLS = ("sh", "ash", "bash", "busybox")
_MAX_LAUNCHER_ARGUMENTS = 64


def runtime_for(name: str, program: str | None, environ: Mapping[str, str], arguments: Sequence[str] = ()) -> Runtime:
    """The runtime that a config names, or ours where that one is not installed."""
    rival = None if name in (OUR_RUNTIME, PROGRAM_RUNTIME) else _find_rival(name, program, environ)
    if rival or name == PROGRAM_RUNTIME:
        relay = library_for(program, environ, native.RELAY, arguments)
        chosen = _preloadable(rival, program, environ, arguments) if rival else Runtime(None)
        return chosen._replace(name=name, relay=relay.path or relay.for_children)
    ours = library_for(program, environ, arguments=arguments)
    if not ours.path:
        return ours
    caveat = llvm_caveat(program and behind_interpreters(program), environ)
    return ours._replace(caveat=caveat, count_caveat=count_caveat(program))


def installed_runtimes(program: str | None, environ: Mapping[str, str]) -> tuple[str, ...]:
    """The names of the runtimes that `program` can run on here."""
    found = ((name, runtime_for(name, program, environ)) for name in RUNTIMES)
    return tuple(name for name, runtime in found if runtime.name == name and not runtime.obstacle)


def _find_rival(name: str, program: str | None, environ: Mapping[str, str]) -> str | None:
    from unspin.catalog import POOLS

    file_names = [file_name for pool in POOLS.values() if pool.family == name for file_name in pool.preloads]
    for folder in library_folders(program, environ):
        for file_name in file_names:
            path = os.path.realpath(os.path.join(folder, file_name))
            # Debian and conda-forge link Intel's name to LLVM's library.
            if os.path.isfile(path) and os.path.basename(path).startswith(file_name.partition(".")[0]):
                return path
    return None


def library_folders(program: str | None, environ: Mapping[str, str]) -> Iterator[str]:
    """Where installers put these runtimes. Never the working folder, since a config comes with a checkout."""
    if sys.platform != "linux":
        return
    home = os.path.dirname(os.path.dirname(program or ""))
    is_environment = any(os.path.exists(os.path.join(home, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
    prefixes = (home if is_environment else "", environ.get("VIRTUAL_ENV"), environ.get("CONDA_PREFIX"), sys.prefix)
    yield from (os.path.join(prefix, "lib") for prefix in prefixes if prefix)
    yield from filter(os.path.isabs, environ.get("LD_LIBRARY_PATH", "").split(":"))
    yield "/opt/intel/oneapi/compiler/latest/lib"
    yield from ("/usr/local/lib", f"/usr/lib/{os.uname().machine}-linux-gnu", "/usr/lib64", "/usr/lib")


def library_for(
    program: str | None, environ: Mapping[str, str], name: str = native.RUNTIME, arguments: Sequence[str] = ()
) -> Runtime:
    """The library to preload into `program` (None for any program), or the obstacle."""
    path = native.library_path(name)
    if path is None:
        return Runtime(None, native.why_missing())
    return _preloadable(path, program, environ, arguments)


def _preloadable(path: str, program: str | None, environ: Mapping[str, str], arguments: Sequence[str]) -> Runtime:
    obstacle = _obstacle(program, path) if program else None
    if obstacle and not obstacle.endswith(_IS_STATIC):
        return Runtime(None, obstacle)
    usable = path if UNUSABLE_IN_PRELOAD.isdisjoint(path) else _plain_link(path, environ)
    if obstacle:
        is_launcher = program and usable and _launches_a_taker(program, arguments, usable, environ)
        return Runtime(None, obstacle, for_children=usable if is_launcher else None)
    if usable:
        return Runtime(usable)
    return Runtime(None, f"LD_PRELOAD cannot hold the path {path!r}, and no cache folder is writable for a link")


def _launches_a_taker(program: str, arguments: Sequence[str], library: str, environ: Mapping[str, str]) -> bool:
    """Launchers are often static, as py-spy is. The rule is that of native/handover/programs.c."""
    import shutil

    if os.path.basename(program) in _SHELLS or behind_interpreters(program) != program:
        return False
    # A subcommand, as in `go test`, names no program.
    has_subcommand = bool(arguments) and "/" not in arguments[0] and not arguments[0].startswith("python")
    child = None
    for index, word in enumerate(arguments[: _MAX_LAUNCHER_ARGUMENTS + has_subcommand]):
        if _may_name_another_root(word):
            return False
        may_be_program = index >= has_subcommand and not word.startswith("-")
        if may_be_program and (child := shutil.which(word, path=environ.get("PATH"))):
            break
    if not child or not head(child, 4).startswith((b"#!", MAGIC)) or _obstacle(child, library):
        return False
    # Root's launchers, such as gosu, may change the user.
    return os.geteuid() != 0 or _is_open_to_anyone(library)


def _may_name_another_root(word: str) -> bool:
    return word.startswith("--container") or any(os.path.exists(f"{word}/{name}") for name in ("lib", "lib64") if word)


def _is_open_to_anyone(path: str, needed: int = stat.S_IROTH) -> bool:
    folder = os.path.dirname(path)
    return bool(os.stat(path).st_mode & needed) and (folder == path or _is_open_to_anyone(folder, stat.S_IXOTH))


def python_path_for(program: str, command: Sequence[str], environ: Mapping[str, str]) -> str | None:
    """For a program that gets no library, whose command or #! line may start a Python."""
    line = head(program, _HEAD_BYTES).partition(b"\n")[0]
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    if sys.platform == "win32":  # a command is an .exe, whatever it starts
        words = ["python"]
    return handover.python_path_for([*words, *command], environ)


def startup_folder(environ: Mapping[str, str]) -> str | None:
    """The folder of our sitecustomize, by a path that PYTHONPATH can hold."""
    return _plain_link(startup.FOLDER, environ) if os.pathsep in startup.FOLDER else startup.FOLDER


def _plain_link(path: str, environ: Mapping[str, str]) -> str | None:
    if sys.platform == "win32":
        return None
    cache = environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in (os.path.join(cache, "unspin"), f"{environ.get('TMPDIR') or '/tmp'}/unspin-{os.geteuid()}"):
        if os.path.isabs(folder) and UNUSABLE_IN_PRELOAD.isdisjoint(folder) and (link := _link_in(folder, path)):
            return link
    return None


def _link_in(folder: str, target: str) -> str | None:
    import hashlib

    link = os.path.join(folder, hashlib.sha256(os.fsencode(target)).hexdigest()[:16], os.path.basename(target))
    try:
        os.makedirs(folder, 0o755, exist_ok=True)
        status = os.lstat(folder)
        # Whoever can write here could have their own code preloaded.
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o022:
            return None
        os.makedirs(os.path.dirname(link), 0o755, exist_ok=True)
        os.symlink(target, link)
    except FileExistsError:
        pass
    except OSError:
        return None
    return link if os.path.realpath(link) == os.path.realpath(target) else None


def _obstacle(program: str, library: str) -> str | None:
    """Why `library` cannot be preloaded into `program`, if anything is known to prevent it."""
    program = behind_interpreters(program)
    name = os.path.basename(program)
    if _gains_privileges(program):
        return f"{name} is a setuid, setgid or privileged program, which ignores preloads"
    try:
        theirs, ours = Elf(head(program, _HEAD_BYTES)), Elf(head(library, _HEAD_BYTES))
        if theirs.architecture != ours.architecture:
            return f"{name} is built for another architecture"
        loader = theirs.interpreter()
    except ValueError:
        return None
    if name.startswith("ld-musl"):
        loader = b"musl"
    if loader is None:
        # The loader itself has no loader, and does preload.
        return None if name.startswith(("ld-", "ld.so")) else f"{name} {_IS_STATIC}"
    if b"musl" in loader:
        return f"{name} uses musl, and the runtime needs glibc"
    return None


def behind_interpreters(path: str) -> str:
    for _ in range(_MAX_INTERPRETER_DEPTH):
        first_line = head(path, _HEAD_BYTES).partition(b"\n")[0]
        if not first_line.startswith(b"#!") or not (words := first_line[2:].split()):
            break
        path = os.fsdecode(words[0])
    return path


def _gains_privileges(path: str) -> bool:
    try:
        mode = os.stat(path).st_mode
        return bool(mode & (stat.S_ISUID | stat.S_ISGID)) or (
            os.geteuid() != 0 and "security.capability" in os.listxattr(path)
        )
    except (OSError, ValueError):
        return False
