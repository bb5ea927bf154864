"""Reads the values of a line, and says how far rounding alone may move one."""

import math
import re
from decimal import Decimal

from unspin.experiments.results.model import DEFAULT_RTOL, Tolerance

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d{1,3})?|nan|inf|infinity)", re.IGNORECASE)
_DIGEST = re.compile(r"[0-9a-f]{8,}", re.IGNORECASE)
# Single precision leaves about this much where the true answer is zero.
_DEFAULT_ATOL = 1e-6
# One step in the last digit of 0.5 is a change; in 0.512 it is rounding.
_FINE_DIGITS = 3


def parse(text: str) -> float | None:
    """None for a word, and for a run of digits too long to be a quantity."""
    if not _NUMBER.fullmatch(text) or (len(text) > 30 and _DIGEST.fullmatch(text)):
        return None
    return float(text.lower().replace("d", "e"))


def is_nan(text: str) -> bool:
    return text[-3:].lower() == "nan" and len(text) <= 4


def is_finite(number: float | None) -> bool:
    return number is not None and math.isfinite(number)


def is_whole(text: str) -> bool:
    return text.lstrip("+-").rstrip(".").isdigit()


def is_digest(text: str) -> bool:
    return bool(_DIGEST.fullmatch(text))


def exact(text: str) -> Decimal:
    """A finite number in full: a float cannot tell large whole numbers apart."""
    return Decimal(text.lower().replace("d", "e"))


def rounding_margin(expected: str, found: str, tolerance: Tolerance) -> float:
    value = exact(expected)
    if tolerance.is_explicit:
        return tolerance.explicit_margin(float(value))
    margin = _DEFAULT_ATOL + DEFAULT_RTOL * abs(float(value))
    finer = min(value.as_tuple(), exact(found).as_tuple(), key=lambda number: int(number.exponent))
    if max(len(finer.digits), -int(finer.exponent)) >= _FINE_DIGITS and not (is_whole(expected) and is_whole(found)):
        margin = max(margin, 1.01 * 10.0 ** min(int(finer.exponent), 300))
    return margin
