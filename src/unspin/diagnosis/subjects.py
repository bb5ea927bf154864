"""Makes the record that `doctor` or `diff` was asked about."""

import contextlib
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import msgspec

from unspin.errors import UnspinError
from unspin.observe import machine_record, observe_command, observe_pid
from unspin.record.environment import Environment
from unspin.record.model import Record
from unspin.record.variables import MAX_VALUE_LENGTH
from unspin.rules import duplicate_lib_ok
from unspin.rules._shared.spelling import likely_meant
from unspin.words import as_text, file_name, listed

_PYTHON_NAME = re.compile(r"(?:python|pypy)[\d.]*t?(?:\.exe)?")


def environment_record(python: str | None = None, site_packages: str | None = None) -> Record:
    from unspin.scan.survey import scan_folder, scan_python

    environment = scan_python(python) if site_packages is None else scan_folder(site_packages)
    record = machine_record()
    _add_environment(record, environment)
    _adjust_variables(record)
    if not environment.files_read:
        record.notes.append("No native library was found, so only the variables were judged.")
    return record


def command_record(command: Sequence[str], duration: float | None, always_scan: bool = False, **serving: Any) -> Record:
    """A failure may come from what is installed, so the environment of a Python program that fails is scanned too."""
    record = observe_command(list(command), duration=duration, **serving)
    _adjust_variables(record)
    failed = record.run and (record.run.exit_code or record.run.ending == "signalled")
    programs = [*command[:1], *(process.command[0] for process in record.processes if process.command)]
    # A bare name in a child may have been found on another PATH than ours.
    pythons = [name for name in programs if _PYTHON_NAME.fullmatch(file_name(name))]
    pythons = [name for name in pythons if name == command[0] or os.path.isabs(name)]
    if pythons and (failed or always_scan):
        from unspin.scan.survey import scan_python

        with contextlib.suppress(UnspinError):
            _add_environment(record, scan_python(pythons[0]))
    return record


def pid_record(pid: int, duration: float | None) -> Record:
    return observe_pid(pid) if duration is None else observe_pid(pid, duration=duration)


def _add_environment(record: Record, environment: Environment) -> None:
    record.environment = msgspec.convert(_spelled_out(msgspec.to_builtins(environment)), Environment)
    if unreadable := record.environment.unreadable:
        record.notes.append(f"Could not read {listed(unreadable, 1)}, so a runtime may have been missed.")


def _spelled_out(value: Any) -> Any:
    """File names can hold bytes that JSON cannot."""
    if isinstance(value, dict):
        return {key: _spelled_out(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spelled_out(item) for item in value]
    return as_text(value) if isinstance(value, str) else value


def _adjust_variables(record: Record) -> None:
    for name, value in os.environ.items():
        if name == "GLIBC_TUNABLES" or likely_meant(name):
            record.variables[as_text(name)] = as_text(value[:MAX_VALUE_LENGTH])
    # Called as a function, we may share a process with the libraries that set this for themselves.
    by_library = sys.modules.keys() & {"sklearn", "threadpoolctl"}
    for variables in (record.variables, *(process.variables for process in record.processes)):
        if by_library and variables.get(duplicate_lib_ok.NAME) == duplicate_lib_ok.LIBRARY_VALUE:
            del variables[duplicate_lib_ok.NAME]
