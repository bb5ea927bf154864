import shlex
from collections.abc import Iterator

from unspin.record.environment import StaticTls
from unspin.record.model import Record
from unspin.rules._shared.rule import Finding, Rule

# What glibc keeps free for libraries that are loaded after start-up.
SURPLUS_BYTES = 1664
_DEFAULT_OPTIONAL_BYTES = 512
_TUNABLE = "glibc.rtld.optional_static_tls"
_FIRST_TUNABLE_GLIBC = (2, 32)
_SHOWN = 6


def check(record: Record) -> Iterator[Finding]:
    environment, run = record.environment, record.run
    # A program that got through its imports has shown that what it uses fits.
    if environment is None or (run is not None and (run.ending != "exited" or run.exit_code == 0)):
        return
    preloaded = record.variables.get("LD_PRELOAD", "")
    distinct = {library.loader_name or library.path: library for library in environment.static_tls}
    libraries = [library for library in distinct.values() if library.path.rpartition("/")[2] not in preloaded]
    libraries.sort(key=lambda library: -library.size)
    needed = sum(library.size for library in libraries)
    room = SURPLUS_BYTES + _extra_room(record.variables.get("GLIBC_TUNABLES", ""))
    if needed <= room:
        return
    evidence = [_describe(library) for library in libraries[:_SHOWN]]
    if len(libraries) > _SHOWN:
        evidence.append(f"{len(libraries) - _SHOWN} more need {sum(rest.size for rest in libraries[_SHOWN:]):,} bytes")
    if run is not None:
        evidence.append(f"The program exited with status {run.exit_code}.")
    yield Finding(
        rule=RULE.name,
        severity="warning",
        summary=f"Installed libraries need {needed:,} bytes of static thread-local storage and glibc keeps about "
        f'{room:,} free, so an import can fail with "cannot allocate memory in static TLS block".',
        evidence=tuple(evidence),
        fix=_fix(libraries, needed, environment.libc),
    )


def _describe(library: StaticTls) -> str:
    return f"{library.size:,} bytes{' for ' + library.package.label if library.package else ''}: {library.path}"


def _extra_room(tunables: str) -> int:
    for name, _, value in (setting.partition("=") for setting in tunables.split(":")):
        if name == _TUNABLE and value.isdecimal() and len(value) < 20:
            return int(value) - _DEFAULT_OPTIONAL_BYTES
    return 0


def _fix(libraries: list[StaticTls], needed: int, libc: str | None) -> str:
    version = tuple(int(part[:4]) for part in (libc or "").removeprefix("glibc ").split(".") if part.isdecimal())
    if not version or version >= _FIRST_TUNABLE_GLIBC:
        return f'export GLIBC_TUNABLES="${{GLIBC_TUNABLES:+$GLIBC_TUNABLES:}}{_TUNABLE}={needed + 4096}"'
    paths = []
    for library in libraries:
        if needed > SURPLUS_BYTES:
            paths.append(library.path)
            needed -= library.size
    return f"export LD_PRELOAD={shlex.quote(':'.join(paths))}${{LD_PRELOAD:+:$LD_PRELOAD}}"


RULE = Rule(
    name="static-tls",
    title="Libraries need too much thread-local storage",
    what="The installed libraries together need more static thread-local storage than glibc reserves.",
    why="Some libraries, including every copy of GNU OpenMP, take space in a block of fixed size. Once it is full, an "
    "import fails with `cannot allocate memory in static TLS block`. The library in that message is only the last one "
    "to arrive.",
    fix="On glibc 2.32 or later, enlarge the block with `GLIBC_TUNABLES=glibc.rtld.optional_static_tls=BYTES`. On "
    "older systems, name the largest libraries in `LD_PRELOAD`.",
    source="https://github.com/scikit-learn/scikit-learn/issues/17231; https://github.com/dmlc/xgboost/issues/8488",
    check=check,
)
