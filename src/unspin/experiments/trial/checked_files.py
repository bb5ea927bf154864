"""Finds the files that a run wrote, and keeps a copy of each before the next run replaces it."""

import glob
import hashlib
import json
import os
import shutil
from collections.abc import Sequence

from unspin.errors import UnspinError
from unspin.experiments.results.arrays import why_unreadable
from unspin.experiments.results.judge import ARRAY_KINDS
from unspin.experiments.results.model import Kind, Part, Results

MAX_FILES = 10_000
_KIND_BY_SUFFIX: dict[str, Kind] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".npy": "npy",
    ".npz": "npz",
    ".safetensors": "safetensors",
}
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt")

Stamps = dict[str, tuple[int, ...]]


class UnusableFileError(UnspinError):
    """A checked file is missing, stale or damaged."""


def stamps(patterns: Sequence[str]) -> Stamps:
    return {path: _stamp(path) for pattern in patterns for path in _matching(pattern)}


def collect(patterns: Sequence[str], before: Stamps, folder: str, open_ended: bool) -> Results:
    results = {}
    for number, pattern in enumerate(patterns):
        if not (paths := _matching(pattern)):
            hint = "; it is a folder, so add /* to it" if os.path.isdir(pattern) else ""
            raise UnusableFileError(f"--check-file {pattern} matches no file after the run{hint}")
        for index, path in enumerate(paths):
            if before.get(path) == _stamp(path):
                raise UnusableFileError(
                    f"the run did not rewrite the checked file {path}; "
                    "narrow --check-file, or remove old files with --prepare"
                )
            # By position, since names often hold a date or a run's number.
            results[f"file {number}.{index}"] = _keep(path, folder, open_ended)
    return results


def _matching(pattern: str) -> list[str]:
    found = [pattern] if os.path.isfile(pattern) else glob.iglob(os.path.expanduser(pattern), recursive=True)
    paths = []
    for path in filter(os.path.isfile, found):
        paths.append(path)
        if len(paths) > MAX_FILES:
            raise UnspinError(f"--check-file {pattern} matches more than {MAX_FILES} files, which is the limit")
    return sorted(paths)


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _keep(path: str, folder: str, open_ended: bool) -> Part:
    try:
        with open(path, "rb") as file:
            start = file.read(8192)
            encoding = json.detect_encoding(start)  # UTF-8, or UTF-16 as PowerShell saves it
            kind = _kind(path, start, encoding)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if kind == "opaque":
            return Part(path, kind, digest)
        copy = shutil.copyfile(path, os.path.join(folder, digest))
    except OSError as error:
        raise UnspinError(f"cannot keep a copy of the checked file {path}: {error.strerror}") from None
    part = Part(path, kind, digest, copy, open_ended and kind in ("text", "csv"), encoding)
    if kind in ARRAY_KINDS and (problem := why_unreadable(part)):
        raise UnusableFileError(f"the checked file {path} is not a readable .{kind} file: {problem}")
    return part


def _kind(path: str, start: bytes, encoding: str) -> Kind:
    suffix = os.path.splitext(path)[1].lower()
    is_binary = (b"\0" in start and encoding not in ("utf-16", "utf-32")) or suffix in _PICKLE_SUFFIXES
    return _KIND_BY_SUFFIX.get(suffix, "opaque" if is_binary else "text")
