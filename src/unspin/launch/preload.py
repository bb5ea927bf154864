"""Gives a shipped library a path that LD_PRELOAD can hold, and says when a program cannot take it."""

import os
import stat
from collections.abc import Mapping

from unspin import native
from unspin.launch.program import preload_obstacle
from unspin.plan.planner import Runtime

# The loader splits LD_PRELOAD at spaces and colons, expands dollars, and has no way to escape them.
_UNUSABLE = frozenset(" :$\t\n")


def library_for(program: str | None, environ: Mapping[str, str], name: str = native.RUNTIME) -> Runtime:
    """The library to preload into `program` (None for any program), or the obstacle."""
    path = native.library_path(name)
    if path is None:
        return Runtime(None, native.why_missing())
    if program and (obstacle := preload_obstacle(program, path)):
        return Runtime(None, obstacle)
    if _UNUSABLE.isdisjoint(path):
        return Runtime(path)
    cache = environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in (os.path.join(cache, "unspin"), f"{environ.get('TMPDIR') or '/tmp'}/unspin-{os.geteuid()}"):
        if os.path.isabs(folder) and _UNUSABLE.isdisjoint(folder) and (link := _link_in(folder, path)):
            return Runtime(link)
    return Runtime(None, f"LD_PRELOAD cannot hold the path {path!r}, and no cache folder is writable for a link")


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
