"""A config's TOML form, checked key by key."""

import tomllib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from unspin.catalog import VARIABLES
from unspin.errors import UnspinError
from unspin.plan.config import KEEP, OUR_RUNTIME, RUNTIMES, Config, TunedFor
from unspin.plan.placement import PLACEMENTS
from unspin.plan.variables import COUNT, Values

# The only variables that a config may set, and the values that each takes.
ALLOWED = {
    name: COUNT if variable.saved_as_count else Values(variable.saved_words, variable.saved_numbers)
    for name, variable in VARIABLES.items()
    if variable.saved_as_count or variable.saved_words or variable.saved_numbers
}
_KEYS = ("threads", "runtime", "placement", "env", "params", "tuned_for")
_CPU_COUNT = Values(numbers=range(1, 65537))
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), 127)} | {ord('"'): '\\"', ord("\\"): "\\\\"}


class _InvalidError(Exception):
    """A fault in the table, before the file's name is put to it."""


def parse_config(data: bytes, source: str) -> Config:
    document = _load(data, source)
    # People move the table between the two files with its heading.
    table = _project_table(document) if document.keys() == {"tool"} else None
    return _checked(document if table is None else table, source)


def parse_project(data: bytes, source: str) -> Config | None:
    table = _project_table(_load(data, source))
    return None if table is None else _checked(table, source)


def _project_table(document: dict[str, Any]) -> object:
    tools = document.get("tool")
    return tools.get("unspin") if isinstance(tools, dict) else None


def _load(data: bytes, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UnspinError(f"{source} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UnspinError(f"{source} is not valid TOML: {error}") from None


def _checked(document: object, source: str) -> Config:
    try:
        table = _table("tool.unspin", document, _KEYS)
        threads = _value(table, "threads", COUNT._replace(words=(KEEP,)))
        variables = _table("env", table.get("env", {}), ALLOWED)
        return Config(
            threads=int(threads) if threads and threads != KEEP else None,
            keep_threads=threads == KEEP,
            runtime=_value(table, "runtime", Values(RUNTIMES)) or OUR_RUNTIME,
            placement=_value(table, "placement", Values(PLACEMENTS)),
            env={name: text for name in variables if (text := _value(variables, name, ALLOWED[name]))},
            params={name: _text(value) for name, value in _table("params", table.get("params", {})).items()},
            tuned_for=_tuned_for(table["tuned_for"]) if "tuned_for" in table else None,
            source=source,
        )
    except _InvalidError as error:
        raise UnspinError(f"{source}: {error}") from None


def _tuned_for(value: object) -> TunedFor:
    table = _table("tuned_for", value, TunedFor._fields)
    threads, logical_cpus = _value(table, "threads", _CPU_COUNT), _value(table, "logical_cpus", _CPU_COUNT)
    if threads is None:
        raise _InvalidError("[tuned_for] needs `threads`, the budget that the settings were tuned for")
    command = _text(table["command"]) if "command" in table else None
    return TunedFor(int(threads), int(logical_cpus) if logical_cpus else None, command)


def _table(name: str, value: object, known: Collection[str] | None = None) -> dict[str, object]:
    if not isinstance(value, dict):
        raise _InvalidError(f"{name} must be a table, written [{name}]")
    for key in value:
        if known is not None and key not in known:
            raise _InvalidError(_describe_unknown(key, name, known))
    return value


def _describe_unknown(key: str, table: str, known: Collection[str]) -> str:
    import difflib

    if table != "env" and key.upper() in ALLOWED:
        return f"{key.upper()} belongs in the [env] table"
    if key in _KEYS:
        return f"{key} belongs at the top, before the [{table}] table"
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(key[:100].lower(), spellings, n=1)
    advice = f"did you mean {spellings[close[0]]}?" if close else f"known: {', '.join(known)}"
    problem = "is not a threading variable that a config may set" if table == "env" else "is not a known key"
    return f"{key[:100]!r} {problem}; {advice}"


def _value(table: Mapping[str, object], key: str, allowed: Values) -> str | None:
    if key not in table:
        return None
    text = _text(table[key])
    if (value := allowed.normalise(text)) is None:
        raise _InvalidError(f"{key} must be {allowed}, not {text[:100]!r}")
    return value


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    try:
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)
    except (ValueError, RecursionError):  # Python refuses to print a huge number
        raise _InvalidError("a value is too large") from None


def format_config(config: Config) -> str:
    return "\n".join(_lines(config)) + "\n"


def _lines(config: Config) -> Iterator[str]:
    yield "# Read by `unspin run`. Variables that you set yourself win over these."
    threads = KEEP if config.keep_threads else config.threads
    yield from _pairs({"threads": threads, "runtime": config.runtime, "placement": config.placement})
    tables: list[tuple[str, Mapping[str, object]]] = [
        ("[env]", config.env),
        ("# A note only: give these to your program yourself.\n[params]", config.params),
        (
            "# On another budget nothing here is applied. Delete this table to apply it anywhere.\n[tuned_for]",
            config.tuned_for._asdict() if config.tuned_for else {},
        ),
    ]
    for heading, table in tables:
        if table:
            yield f"\n{heading}"
            yield from _pairs(table)


def _pairs(table: Mapping[str, object]) -> Iterator[str]:
    for key, value in table.items():
        if value is not None:
            name = key if key.isascii() and key.isidentifier() else _quoted(key)
            yield f"{name} = {value if type(value) is int else _quoted(_text(value))}"


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
