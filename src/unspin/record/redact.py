"""Makes a record safe to share. Each private name becomes a placeholder, so the rules find the same faults."""

import re
from typing import TypeVar

from msgspec.structs import replace

from unspin.catalog import pool_for_library
from unspin.record.environment import Environment, Link, Runtime, StaticTls
from unspin.record.model import Event, Process, Record, Site, SourceLine
from unspin.record.privacy import HIDDEN, file_name, public_path, redact_command, redact_program, redact_text

_PUBLIC_LIBRARY = re.compile(
    r"futex|lib(c|m|pthread|python[\d.t]*|stdc\+\+|unspin\w*|\w+malloc\w*|numa|jvm)[.-]so[.\d]*"
)
_Installed = TypeVar("_Installed", Runtime, Link, StaticTls)


def redact_record(record: Record) -> Record:
    """Drops arguments, source lines, private symbols and paths, and user, host, process and thread names."""
    return _Redactor(record).record()


class _Redactor:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._placeholders: dict[str, str] = {}
        libraries = [library for process in record.processes for library in process.libraries]
        self._public_names = {library.name for library in libraries if library.openmp or public_path(library.path)}
        commands = [process.command for process in record.processes] + ([record.run.command] if record.run else [])
        programs = [*(command[0] for command in commands if command), *(process.name for process in record.processes)]
        host = record.machine.hostname
        self._private_words = {host, host.partition(".")[0]}
        self._private_words |= {file_name(program) for program in programs if redact_program(program) == HIDDEN}

    def record(self) -> Record:
        record = self._record
        return replace(
            record,
            machine=replace(record.machine, hostname=""),
            variables=self._variables(record.variables),
            environment=record.environment and self._environment(record.environment),
            run=record.run and replace(record.run, command=list(redact_command(record.run.command))),
            processes=[self._process(process) for process in record.processes],
            events=[self._event(event) for event in record.events],
            notes=[self._text(note) for note in record.notes],
        )

    def _text(self, text: str) -> str:
        return redact_text(text, (word for word in self._private_words if word in text))

    def _placeholder(self, private: str) -> str:
        return self._placeholders.setdefault(private, f"<hidden-{len(self._placeholders) + 1}>")

    def _library(self, path: str) -> str:
        """For a path or a bare file name."""
        if not path or public_path(path):
            return public_path(path) or ""
        name = file_name(path)
        if not (pool_for_library(path) or name in self._public_names or _PUBLIC_LIBRARY.fullmatch(name)):
            return self._placeholder(name)
        return name if name == path else f"{self._placeholder(path.removesuffix(name))}/{name}"

    def _value(self, name: str, value: str) -> str:
        if name == "LD_PRELOAD":
            return ":".join(map(self._library, value.split(":")))
        # Counts and switches have to survive a host or a program that is called "1" or "true".
        return value if re.fullmatch(r"[\d,]*|true|false", value) else self._text(value)

    def _variables(self, variables: dict[str, str]) -> dict[str, str]:
        return {name: self._value(name, value) for name, value in variables.items()}

    def _process(self, process: Process) -> Process:
        return replace(
            process,
            name=redact_program(process.name),
            command=list(redact_command(process.command)),
            variables=self._variables(process.variables),
            blocked_in=self._library(process.blocked_in),
            libraries=[
                replace(library, name=self._library(library.name), path=self._library(library.path))
                for library in process.libraries
            ],
            pools=[replace(use, library=self._library(use.library)) for use in process.pools],
            threads=[replace(thread, name="") for thread in process.threads],
            sites=[self._site(site) for site in process.sites],
        )

    def _site(self, site: Site) -> Site:
        # An installed package can be a private one, so only the libraries that have adapters keep their symbols.
        symbol = site.symbol if pool_for_library(site.library) else ""
        return replace(site, library=self._library(site.library), symbol=symbol, runtime=self._library(site.runtime))

    def _event(self, event: Event) -> Event:
        event = replace(event, origin=event.origin and SourceLine(file=HIDDEN, line=event.origin.line))
        if event.kind == "variable":
            return replace(event, value=event.value and self._value(event.name, event.value))
        return replace(event, name=self._library(event.name)) if event.kind in ("load", "count", "mask") else event

    def _environment(self, environment: Environment) -> Environment:
        def path(original: str) -> str:
            for folder in environment.folders:
                if original.startswith((f"{folder}/", f"{folder}\\")) and original in published:
                    return f"site-packages{original.removeprefix(folder)}"
            prefix = environment.conda_prefix
            if prefix and original.startswith(prefix) and original in published:
                return f"$CONDA_PREFIX{original.removeprefix(prefix)}"
            return self._library(original)

        def moved(item: _Installed) -> _Installed:
            return replace(item, path=path(item.path))

        files: list[Runtime | Link | StaticTls] = [*environment.runtimes, *environment.links, *environment.static_tls]
        published = {item.path for item in files if item.package}
        return replace(
            environment,
            folders=tuple("site-packages" for _ in environment.folders),
            python=environment.python and redact_program(environment.python),
            conda_prefix=environment.conda_prefix and "$CONDA_PREFIX",
            runtimes=tuple(
                replace(moved(runtime), loader_name=self._library(runtime.loader_name))
                for runtime in environment.runtimes
            ),
            links=tuple(replace(moved(link), runtimes=tuple(map(path, link.runtimes))) for link in environment.links),
            static_tls=tuple(
                replace(moved(library), loader_name=self._library(library.loader_name))
                for library in environment.static_tls
            ),
            unreadable=tuple(HIDDEN for _ in environment.unreadable),
        )
