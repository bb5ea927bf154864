"""The forms of value that threading variables accept."""

from collections.abc import Callable
from typing import NamedTuple


class Values(NamedTuple):
    description: str  # worded to follow "takes"
    accepts: Callable[[str], bool]


def _is_number(text: str, least: int = 0) -> bool:
    digits = text.strip().removeprefix("+")
    return digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) >= least


def _is_amount(text: str, units: tuple[str, ...]) -> bool:
    text = text.strip().lower()
    return any(_is_number(text.removesuffix(unit)) for unit in ("", *units))


def one_of(*words: str) -> Values:
    """Any of these words, in either case."""
    lowered = [word.lower() for word in words]
    return Values(f"{', '.join(words[:-1])} or {words[-1]}", lambda text: text.strip().lower() in lowered)


def amount(description: str, units: tuple[str, ...], words: tuple[str, ...] = ()) -> Values:
    """A whole number with an optional unit, or one of `words`."""
    return Values(description, lambda text: text.strip().lower() in words or _is_amount(text, units))


def list_of(item: Values) -> Values:
    return Values(
        f"{item.description}, or a list of those with commas", lambda text: all(map(item.accepts, text.split(",")))
    )


def free_text(description: str) -> Values:
    """A syntax that only the library itself can judge."""
    return Values(description, lambda text: bool(text.strip()))


COUNT = Values("a whole number of 1 or more", lambda text: _is_number(text, 1))
NUMBER = Values("a whole number", _is_number)
SIGNED_NUMBER = Values("a whole number", lambda text: _is_number(text.strip().removeprefix("-")))
TRUE_OR_FALSE = one_of("true", "false")
SWITCH = Values(
    "true or false (also 1, 0, yes, no, on, off)",
    one_of("true", "false", "1", "0", "yes", "no", "on", "off", "t", "f", "y", "n", ".true.", ".false.").accepts,
)
SIZE = amount("a size such as 512K or 16M", ("b", "k", "m", "g", "kb", "mb", "gb"))
