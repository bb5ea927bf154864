"""A config's TOML form, checked key by key."""

import re
import tomllib
from collections.abc import Collection, Mapping
from typing import Any

from unspin.catalog import VARIABLES
from unspin.errors import UnspinError
from unspin.plan.config import KEEP, OUR_RUNTIME, RUNTIMES, Config, TunedFor
from unspin.plan.placement import PLACEMENTS
from unspin.plan.variables import COUNT, Values
from unspin.words import shortened

# The only variables that a config may set, and the values that each takes.
ALLOWED = {
    name: COUNT if variable.saved_as_count else Values(variable.saved_words, variable.saved_numbers)
    for name, variable in VARIABLES.items()
    if variable.saved_as_count or variable.saved_words or variable.saved_numbers
}
_KEYS = ("threads", "runtime", "placement", "folding", "env", "params", "tuned_for")
_CPU_COUNT = Values(numbers=range(1, 65537))
# The parser's time grows with the square of a key's parts, so these are counted before it starts.
MAX_KEY_PARTS = 32
MAX_ITEMS = 20_000
# Comments and the four kinds of string. An unclosed one matches too, so that no text is searched twice.
_FREE_TEXT = (
    r"#.*"
    r'|"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{0,5}'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'[^'\n]*+'?"
)
_ITEM_MARKS = ".=,[{"


class _InvalidError(Exception):
    """A fault in the table, before the file's name is put to it."""


def parse_config(text: str, source: str) -> Config:
    return _checked(_our_table(_load(text, source), is_project=False), source)


def parse_project(text: str, source: str) -> Config | None:
    table = _our_table(_load(text, source), is_project=True)
    return None if table is None else _checked(table, source)


def table_path(document: dict[str, Any], is_project: bool) -> tuple[str, ...]:
    """The keys that lead to the settings. People move the table between the two files with its heading."""
    has_heading = document.keys() == {"tool"} and isinstance(document["tool"], dict) and "unspin" in document["tool"]
    return ("tool", "unspin") if is_project or has_heading else ()


def _our_table(document: dict[str, Any], is_project: bool) -> object:
    table: object = document
    for key in table_path(document, is_project):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _load(text: str, source: str) -> dict[str, Any]:
    if sum(map(text.count, _ITEM_MARKS)) > MAX_KEY_PARTS:  # a short file is spared compiling the patterns
        _check_limits(re.sub(_FREE_TEXT, "", text), source)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UnspinError(f"{source} nests its arrays or tables too deeply for a config") from None
    except ValueError as error:
        raise UnspinError(f"{source} is not valid TOML: {shortened(str(error), 300)}") from None


def _check_limits(structure: str, source: str) -> None:
    if any(part.count(".") >= MAX_KEY_PARTS for part in re.findall(r"[^\n=,]+", structure)):
        raise UnspinError(f"{source} has a dotted key of more than {MAX_KEY_PARTS} parts, the limit for a config")
    if sum(map(structure.count, _ITEM_MARKS)) > MAX_ITEMS:
        raise UnspinError(f"{source} has more than {MAX_ITEMS:,} keys and values, the limit for a config")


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
            folding=_value(table, "folding", Values(("true", "false"))) != "false",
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
