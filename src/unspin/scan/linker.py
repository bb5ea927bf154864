"""Follows each library's needs as its system's loader would."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unspin.scan.binaries import Binary
from unspin.scan.inventory import Inventory

_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}|@loader_path")


class Target(NamedTuple):
    path: str
    external: bool


class Linker:
    def __init__(self, binaries: Mapping[str, Binary], inventory: Inventory, library_path: str) -> None:
        self._binaries = binaries
        self._inventory = inventory
        self._library_path = [folder for folder in library_path.split(":") if folder]
        self._found: dict[tuple[object, ...], Target] = {}
        self.needs = {path: [self._find(binary, name) for name in binary.needed] for path, binary in binaries.items()}

    def closure(self, path: str) -> set[str]:
        """Everything that loading `path` brings in."""
        seen, waiting = {path}, [path]
        while waiting:
            fresh = {target.path for target in self.needs.get(waiting.pop(), ())} - seen
            seen |= fresh
            waiting.extend(fresh)
        return seen

    def _find(self, binary: Binary, name: str) -> Target:
        key = (os.path.dirname(binary.path), binary.search_paths, binary.library_path_wins, name)
        if key not in self._found:
            self._found[key] = self._search(binary, name)
        return self._found[key]

    def _search(self, binary: Binary, name: str) -> Target:
        for candidate in filter(os.path.isfile, self._candidates(binary, name)):
            real = os.path.realpath(candidate)
            return Target(real, real not in self._binaries)
        if not name.startswith("/") and (nearby := self._nearby(binary, name)):
            return Target(nearby, False)
        if binary.system == "macos":
            # Such as Homebrew's folder, which only the machine that runs it has.
            absolute = (path for path in binary.search_paths if path.startswith("/") and name.startswith("@rpath/"))
            return Target(next((name.replace("@rpath", path, 1) for path in absolute), name), True)
        return Target(name, True)

    def _candidates(self, binary: Binary, name: str) -> Iterator[str]:
        origin = os.path.dirname(binary.path)
        name, *folders = (_ORIGIN.sub(lambda _: origin, path) for path in (name, *binary.search_paths))
        if binary.system == "windows":
            yield os.path.join(origin, name)
        elif name.startswith("@rpath/"):
            yield from (name.replace("@rpath", folder, 1) for folder in folders)
        elif "/" in name:
            yield name
        elif binary.system == "linux":
            folders = self._library_path + folders if binary.library_path_wins else folders + self._library_path
            yield from (os.path.join(folder, name) for folder in folders)

    def _nearby(self, binary: Binary, name: str) -> str | None:
        """A library that is found through its loader's search path, or through a folder that its package adds."""
        owners = self._inventory.owners
        named = [path for path in self._inventory.named(posixpath.basename(name)) if path in self._binaries]
        own = [path for path in named if owners[path] and owners[path] == owners[binary.path]]
        # conda's own library folder is searched for every package.
        from_conda = [path for path in named if (owner := owners[path]) and owner.manager == "conda"]
        shared = [path for path in from_conda if "site-packages" not in path]
        return next(iter(own + shared), None)
