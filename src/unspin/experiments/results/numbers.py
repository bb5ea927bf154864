"""Reads numbers as they were printed, and says what their digits show of how they were computed."""

import struct
from decimal import Decimal

from unspin.experiments.results.model import DOUBLE_ROUNDING, SINGLE_ROUNDING, WHOLE_IN_SINGLE, Tolerance

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d{1,3})?"
HEX_FLOAT = r"[-+]?0[xX][01](?:\.[0-9a-fA-F]{1,28})?[pP][-+]?\d{1,3}"
# One step in the last digit of 0.5 is a change; in 0.512 it is rounding.
FINE_DIGITS = 3


def exact(text: str) -> Decimal:
    """A float cannot tell large whole numbers apart."""
    text = text.lower()
    return Decimal(float.fromhex(text) if "x" in text else text.replace("d", "e").replace(",", "."))


def step_of(text: str) -> Decimal:
    """What the last printed digit stands for."""
    return Decimal(0) if "x" in text.lower() else Decimal(1).scaleb(int(exact(text).as_tuple().exponent))


def relative(one: Decimal, other: Decimal) -> float:
    return float(abs(one - other) / (max(abs(one), abs(other)) or 1))


def is_whole(text: str) -> bool:
    return text.lstrip("+-").rstrip(".").isdigit()


def is_count(text: str) -> bool:
    """Whole, even if it is printed as 1048576.0: sums of whole numbers do not round."""
    if is_whole(text):
        return True
    value = exact(text)
    if step_of(text) >= 1 or value != value.to_integral_value():
        return False
    return abs(value) < WHOLE_IN_SINGLE or (abs(value) < 2**50 and not may_be_single(text))


def may_be_single(text: str) -> bool:
    """Whether a number of single precision would be printed with these digits."""
    value = float(exact(text))
    try:
        return bool(abs(struct.unpack("<f", struct.pack("<f", value))[0] - value) <= step_of(text) / 2)
    except OverflowError:
        return False


def plain_rounding(*texts: str) -> float:
    """The relative difference that needs no further evidence."""
    return SINGLE_ROUNDING if all(map(may_be_single, texts)) else DOUBLE_ROUNDING


def is_last_step(expected: str, found: str) -> bool:
    """Whether the least change could have tipped the last of three or more printed digits."""
    if all(len(text) == 5 and text[-1] == "0" and "." in text[1:3] for text in (expected, found)):
        expected, found = expected[:-1], found[:-1]  # Lightning pads three digits with a zero
    finer = min(expected, found, key=step_of)
    _, digits, exponent = exact(finer).as_tuple()
    has_digits = max(len(digits), -int(exponent) * ("e" not in finer.lower())) >= FINE_DIGITS
    return has_digits and abs(exact(expected) - exact(found)) <= step_of(finer)


def margin(expected: str, tolerance: Tolerance) -> Decimal:
    """What the user's own tolerance allows."""
    return Decimal(tolerance.atol or 0) + Decimal(tolerance.rtol or 0) * abs(exact(expected))
