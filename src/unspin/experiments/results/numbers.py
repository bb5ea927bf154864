"""Reads numbers as they were printed, and says how far rounding alone may move one."""

from decimal import Decimal

from unspin.experiments.results.model import DEFAULT_RTOL, Tolerance

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d{1,3})?"
# One step in the last digit of 0.5 is a change; in 0.512 it is rounding.
FINE_DIGITS = 3


def exact(text: str) -> Decimal:
    """A float cannot tell large whole numbers apart."""
    return Decimal(text.lower().replace("d", "e").replace(",", "."))


def is_whole(text: str) -> bool:
    return text.lstrip("+-").rstrip(".").isdigit()


def is_last_step(expected: str, found: str) -> bool:
    """Whether the least change could have tipped the last of three or more printed digits."""
    if all(len(text) == 5 and text[-1] == "0" and "." in text[1:3] for text in (expected, found)):
        expected, found = expected[:-1], found[:-1]  # Lightning pads three digits with a zero
    finer = min(expected, found, key=lambda text: int(exact(text).as_tuple().exponent))
    exponent = int(exact(finer).as_tuple().exponent)
    has_digits = max(len(exact(finer).as_tuple().digits), -exponent * ("e" not in finer.lower())) >= FINE_DIGITS
    return has_digits and abs(exact(expected) - exact(found)) <= Decimal(1).scaleb(exponent)


def margin(expected: str, tolerance: Tolerance) -> Decimal:
    rtol = tolerance.rtol or 0 if tolerance.is_explicit else DEFAULT_RTOL
    return Decimal(tolerance.atol or 0) + Decimal(rtol) * abs(exact(expected))
