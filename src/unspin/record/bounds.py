"""How much a saved record may hold, so that judging one never stalls. Each limit is above what the doctor writes."""

from collections import Counter
from collections.abc import Collection

import msgspec

from unspin.errors import UnspinError

MAX_OBJECTS = 100_000
MAX_VALUES = 1_000_000
# In all the lists of one name together. Those that cost more to judge have a lower limit.
MAX_ENTRIES = 20_000
MAX_ENTRIES_OF = {"processes": 1024, "events": 4096, "pools": 4096, "samples": 512, "notes": 256, "variables": 8192}
# In one list, where rules go through a process's other lists for each entry.
MAX_LENGTH_OF = {"pools": 256, "sites": 256, "variables": 256}
MAX_TEXT = 20_000
MAX_ALL_TEXT = 8 << 20
# A glob can make one long, so it counts as text alone.
_COMMAND = "command"


def check_json(text: str, name: str) -> None:
    """Before it is decoded, which for millions of objects takes seconds and gigabytes."""
    _check(name, text.count("{"), MAX_OBJECTS, "objects, such as processes and threads")
    _check(name, text.count(","), MAX_VALUES, "values")


def check_record(record: msgspec.Struct, name: str) -> None:
    entries: Counter[str] = Counter()
    characters = 0
    pending: list[tuple[str, object]] = [("", record)]
    while pending:
        field, value = pending.pop()
        if isinstance(value, msgspec.Struct):
            pending += msgspec.structs.asdict(value).items()
        elif isinstance(value, str):
            _check(name, len(value), MAX_TEXT, f"characters in one text of `{field}`")
            characters += len(value)
        elif isinstance(value, list) and field == _COMMAND:
            characters += sum(map(len, value)) + len(value)
        elif isinstance(value, Collection):
            entries[field] += len(value)
            _check(name, entries[field], MAX_ENTRIES_OF.get(field, MAX_ENTRIES), f"entries in `{field}`")
            _check(name, len(value), MAX_LENGTH_OF.get(field, MAX_ENTRIES), f"entries in one list of `{field}`")
            pending += ((field, item) for item in ([*value, *value.values()] if isinstance(value, dict) else value))
    _check(name, characters, MAX_ALL_TEXT, "characters of text")


def _check(name: str, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UnspinError(f"{name} has more than {limit:,} {what}, the limit for a record")
