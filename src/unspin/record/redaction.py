"""Makes records and reports safe to share. A private name becomes a placeholder, so the rules find the same faults."""

import contextlib
import getpass
import re
import socket
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from unspin.catalog import pool_for_library
from unspin.record.environment import Environment, Link, Runtime, StaticTls
from unspin.record.model import CountRequest, Event, Library, Process, Record, Run, Site, Sleeper, SourceLine
from unspin.words import file_name

HIDDEN = "<hidden>"
# What follows one of these folders is the name of published software.
_INSTALLED = re.compile(r".*[/\\]((?:site|dist)-packages[/\\].*)", re.DOTALL)
_SYSTEM = re.compile(r"/(?:(?:usr/)?(?:lib(?:32|64)?|s?bin)|System/Library|proc|sys(?!/fs/cgroup/))/")
_PUBLIC_PROGRAM = re.compile(
    r"(?:python|pypy)[\d.]*t?(?:\.exe)?|java|R|Rscript|octave(?:-cli|-gui)?|julia|node|(?:ba|z)?sh|(?:torch|mpi|s)run"
)
_PATH_IN_TEXT = re.compile(r"""(?<![\w.>/])(?:~?/|\.\.?/|[A-Za-z]:\\)[^\s'"`:;,()]+""")
# Hiding these would only garble ordinary sentences.
_COMMON_NAMES = frozenset({"root", "user", "localhost"})
_PUBLIC_LIBRARY = re.compile(
    r"futex|lib(c|m|pthread|python[\d.t]*|stdc\+\+|unspin\w*|\w+malloc\w*|numa|jvm)[.-]so[.\d]*"
)
_Installed = TypeVar("_Installed", Runtime, Link, StaticTls)


def redact_record(record: Record) -> Record:
    """Drops arguments, source lines, private symbols and paths, and user, host, process and thread names."""
    commands = [process.command for process in record.processes] + ([record.run.command] if record.run else [])
    programs = [*(command[0] for command in commands if command), *(process.name for process in record.processes)]
    libraries = [library for process in record.processes for library in process.libraries]
    published = [library.name for library in libraries if library.openmp or _public_path(library.path)]
    return Redactor(programs, record.machine.hostname, published).record(record)


class Redactor:
    """Hides `programs` unless they are well known, `host`, and this machine's user and host, wherever they appear."""

    def __init__(self, programs: Iterable[str], host: str = "", published_libraries: Iterable[str] = ()) -> None:
        self._placeholders: dict[str, str] = {}
        self._public_names = set(published_libraries)
        words = {file_name(program) for program in programs if _program(program) == HIDDEN}
        for name in (host, socket.gethostname()):
            words |= {name, name.partition(".")[0]}
        with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
            words.add(getpass.getuser())
        self._private_words = sorted(words - _COMMON_NAMES - {""}, key=len, reverse=True)

    def command(self, command: Sequence[str]) -> list[str]:
        """Only a well-known program's name is kept."""
        return [*map(_program, command[:1]), *("..." for _ in command[1:2])]

    def text(self, text: str) -> str:
        text = _PATH_IN_TEXT.sub(lambda path: _public_path(path[0]) or HIDDEN, text)
        for word in self._private_words:
            if word in text:
                text = re.sub(rf"(?<![\w<-]){re.escape(word)}(?![\w>-])", HIDDEN, text)
        return text

    def placeholder(self, private: str) -> str:
        return self._placeholders.setdefault(private, f"<hidden-{len(self._placeholders) + 1}>")

    def variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {name: self._value(name, value) for name, value in variables.items()}

    def record(self, record: Record) -> Record:
        return replace(
            record,
            machine=replace(record.machine, hostname=""),
            variables=self.variables(record.variables),
            environment=record.environment and self._environment(record.environment),
            run=record.run and self._run(record.run),
            processes=[self._process(process) for process in record.processes],
            events=[self._event(event) for event in record.events],
            notes=[self.text(note) for note in record.notes],
        )

    def _library(self, path: str) -> str:
        """For a path or a bare file name."""
        if not path or _public_path(path):
            return _public_path(path) or ""
        name = file_name(path)
        if not (pool_for_library(path) or name in self._public_names or _PUBLIC_LIBRARY.fullmatch(name)):
            return self.placeholder(name)
        return name if name == path else f"{self.placeholder(path.removesuffix(name))}/{name}"

    def _value(self, name: str, value: str) -> str:
        if name == "LD_PRELOAD":
            return ":".join(map(self._library, re.split("[: ]", value)))
        # Counts and switches have to survive a host or a program that is called "1" or "true".
        return value if re.fullmatch(r"[\d,]*|true|false", value) else self.text(value)

    def _run(self, run: Run) -> Run:
        endings = [replace(ending, name=_program(ending.name)) for ending in run.endings]
        return replace(run, command=self.command(run.command), endings=endings)

    def _process(self, process: Process) -> Process:
        space, raised = process.address_space, process.raised
        return replace(
            process,
            name=_program(process.name),
            command=self.command(process.command),
            variables=self.variables(process.variables),
            blocked_in=self._library(process.blocked_in),
            blocked_under=self._library(process.blocked_under),
            address_space=space and replace(space, refused_library=self._library(space.refused_library)),
            raised=raised and replace(raised, library=self._library(raised.library)),
            libraries=[self._loaded(library) for library in process.libraries],
            pools=[replace(use, library=self._library(use.library)) for use in process.pools],
            threads=[replace(thread, name="") for thread in process.threads],
            sites=[self._site(site) for site in process.sites],
            sleepers=[self._sleeper(sleeper) for sleeper in process.sleepers],
        )

    def _loaded(self, library: Library) -> Library:
        return replace(
            library,
            name=self._library(library.name),
            path=self._library(library.path),
            requests=[self._request(request) for request in library.requests],
            left_behind=library.left_behind and self._request(library.left_behind),
        )

    def _request(self, request: CountRequest) -> CountRequest:
        return replace(request, caller=self._library(request.caller), origin=_line_alone(request.origin))

    def _sleeper(self, sleeper: Sleeper) -> Sleeper:
        return replace(
            sleeper,
            name="",
            started_in=self._library(sleeper.started_in),
            library=self._library(sleeper.library),
            reaches=[self._library(name) for name in sleeper.reaches],
            origin=_line_alone(sleeper.origin),
        )

    def _site(self, site: Site) -> Site:
        # An installed package can be a private one, so only the libraries that have adapters keep their symbols.
        symbol = site.symbol if pool_for_library(site.library) else ""
        library, runtime = self._library(site.library), self._library(site.runtime)
        return replace(site, library=library, symbol=symbol, runtime=runtime, origin=_line_alone(site.origin))

    def _event(self, event: Event) -> Event:
        event = replace(event, origin=_line_alone(event.origin))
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
            python=environment.python and _program(environment.python),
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


def _line_alone(origin: SourceLine | None) -> SourceLine | None:
    return origin and SourceLine(file=HIDDEN, line=origin.line)


def _public_path(path: str) -> str | None:
    """The part of a path that names installed or system software, if it has one."""
    if installed := _INSTALLED.fullmatch(path):
        return installed[1]
    return path if _SYSTEM.match(path) and ".." not in path else None


def _program(program: str) -> str:
    name = file_name(program)
    return name if _PUBLIC_PROGRAM.fullmatch(name) or _public_path(program) else HIDDEN
