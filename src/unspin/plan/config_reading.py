"""Finds a config and reads it. The parser is imported only once there is a file to parse."""

import os
from collections.abc import Callable

from unspin.errors import UnspinError
from unspin.plan.config import Config
from unspin.plan.config_search import MAX_BYTES, config_files, is_project_file
from unspin.system.files import open_without_waiting


def find_config(folder: str = ".", warn: Callable[[str], object] | None = None) -> Config | None:
    """The nearest config, from `folder` up to the root of its project. `warn` hears of those that are ignored."""
    path = nearest_trusted(folder, warn)
    return _parse(read_text(path, is_found=True), path) if path else None


def nearest_trusted(folder: str, warn: Callable[[str], object] | None = None) -> str | None:
    for path in config_files(folder):
        from unspin.plan.config_trust import distrust

        try:
            reason = distrust(path)
        except OSError as error:  # it has just been removed
            reason = error.strerror
        if reason is None:
            return path
        if warn:
            warn(f"{shown_path(path)} is ignored: {reason}")
    return None


def read_found_config(path: str) -> Config | None:
    """Ends a search that `nearest_config` has taken as far as this file."""
    return find_config(os.path.dirname(path))


def read_config(path: str) -> Config:
    """The config in this file, which may be a pyproject.toml. Whoever names a file trusts it."""
    if config := _parse(read_text(path), path):
        return config
    raise UnspinError(f"{path} has no [tool.unspin] table")


def _parse(text: str, path: str) -> Config | None:
    from unspin.plan.config_format import parse_config, parse_project

    return (parse_project if is_project_file(path) else parse_config)(text, shown_path(path))


def read_text(path: str, is_found: bool = False) -> str:
    """A file that `is_found`, and so was not named by the user, must still be one to trust once it is open."""
    from unspin.plan.config_trust import distrust_of_contents

    shown = shown_path(path)
    try:
        with open(path, "rb", opener=open_without_waiting if is_found else None) as file:
            if is_found and (reason := distrust_of_contents(path, file.fileno())):
                raise UnspinError(f"{shown} has just been replaced: {reason}")
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnspinError(f"cannot read {shown}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UnspinError(f"{shown} is larger than {MAX_BYTES >> 20} MiB, the limit for a config")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UnspinError(f"{shown} is in another encoding than TOML's, such as UTF-16: save it as UTF-8") from None


def shown_path(path: str) -> str:
    folder, name = os.path.split(path)
    return name if os.path.isdir(folder) and os.path.samefile(folder, ".") else path
