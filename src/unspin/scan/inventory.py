"""Lists an environment's native libraries, and the pip or conda package that installed each."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from unspin.errors import UnspinError
from unspin.record.environment import Package

MAX_FILES = 1_000_000
_LIBRARY = re.compile(r"\.(?:so(?:\.\d+)*|dylib|dll|pyd)$", re.IGNORECASE)
_LIBRARY_ROW = re.compile(r'\.(?:so(?:\.\d+)*|dylib|dll|pyd)"?,', re.IGNORECASE)
_NO_LIBRARIES = frozenset({"__pycache__", "include", ".git"})


class _CondaMetadata(msgspec.Struct):
    name: str
    version: str
    build: str = ""
    files: list[str] = []


class Inventory:
    """`owners` has each library by its real path, so a link counts as the file that it points to."""

    def __init__(self, folders: Sequence[str], conda_prefix: str | None) -> None:
        self.owners: dict[str, Package | None] = {}
        self.packages: list[Package] = []
        self.unreadable: list[str] = []
        self._by_name: dict[str, list[str]] = {}
        self._real_folders: dict[str, str] = {}
        if conda_prefix:
            for metadata in sorted(Path(conda_prefix, "conda-meta").glob("*.json")):
                self._read_conda_package(metadata, conda_prefix)
        for folder in folders:
            # pip comes second because it overwrites conda's files without telling conda.
            for metadata in sorted(Path(folder).glob("*.dist-info")):
                self._read_pip_package(metadata, folder, in_conda=conda_prefix is not None)
            for path in self._walk(folder):
                self._add(path, None)

    def named(self, name: str) -> list[str]:
        """The libraries with this file name, in any case."""
        return self._by_name.get(name.lower(), [])

    def _add(self, path: str, package: Package | None) -> None:
        folder, name = os.path.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        real = os.path.join(self._real_folders[folder], name)
        if os.path.islink(real):
            # The package that owns a link does not own its target.
            real, package = os.path.realpath(real), None
        if os.path.isfile(real):
            self.owners[real] = package or self.owners.get(real)
            if real not in (same_name := self._by_name.setdefault(name.lower(), [])):
                same_name.append(real)

    def _read_conda_package(self, path: Path, prefix: str) -> None:
        try:
            metadata = msgspec.json.decode(path.read_bytes(), type=_CondaMetadata)
        except (OSError, ValueError):
            self.unreadable.append(str(path))
            return
        package = Package(metadata.name, metadata.version, "conda", metadata.build)
        self.packages.append(package)
        for file in filter(_LIBRARY.search, metadata.files):
            self._add(os.path.join(prefix, file), package)

    def _read_pip_package(self, metadata: Path, folder: str, in_conda: bool) -> None:
        try:
            installer = metadata / "INSTALLER"
            if in_conda and installer.exists() and installer.read_bytes().strip() == b"conda":
                return
            rows = (metadata / "RECORD").read_text("utf-8", "replace").splitlines()
            files = [row[0] for row in csv.reader(filter(_LIBRARY_ROW.search, rows))]
        except FileNotFoundError:  # Linux distributions remove RECORD
            return
        except (OSError, csv.Error):
            self.unreadable.append(str(metadata))
            return
        name, _, version = metadata.stem.partition("-")
        package = Package(re.sub(r"[-_.]+", "-", name).lower(), version, "pip")
        self.packages.append(package)
        for file in files:
            self._add(os.path.join(folder, file), package)

    def _walk(self, top: str) -> Iterator[str]:
        count = 0
        for folder, subfolders, names in os.walk(top, onerror=lambda error: self.unreadable.append(error.filename)):
            subfolders[:] = sorted(set(subfolders) - _NO_LIBRARIES)
            if (count := count + len(names)) > MAX_FILES:
                raise UnspinError(f"{top} holds more than {MAX_FILES:,} files: give the site-packages folder itself")
            yield from (os.path.join(folder, name) for name in sorted(filter(_LIBRARY.search, names)))


def find_conda_prefix(folder: str) -> str | None:
    """The conda environment that a site-packages folder belongs to: lib/python3.X/ or Lib/ lies between them."""
    path = Path(folder)
    for prefix in path.parents[1:3] if path.name == "site-packages" else [path]:
        if (prefix / "conda-meta").is_dir():
            return str(prefix)
    return None
