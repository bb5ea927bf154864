"""What a rule and a finding are, and the list of rules."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from unspin.errors import UnspinError
from unspin.record.model import Record

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")  # the worst first
TroubleKind = Literal["crash", "failure", "hang"]
UNEXPLAINED = "unexplained"  # the one rule whose findings are no threading faults


class Finding(msgspec.Struct, kw_only=True, frozen=True):
    """Its text quotes the record, so redact the record before judging it."""

    rule: str
    severity: Severity
    summary: str
    evidence: tuple[str, ...] = ()
    fix: str = ""  # ready to paste: shell or Python lines, with # comments
    cost_seconds: float | None = None  # thread time lost, summed over threads; None where it was not measured
    cost_share: float | None = None  # of the time for which the run's threads ran or waited to
    cured_by_run: bool = False
    eased_by_run: bool = False  # `unspin run` leaves the cause, but changes how the pools concerned wait
    run_flags: tuple[str, ...] = ()  # those that `unspin run` needs for that
    pids: tuple[int, ...] = ()  # empty when it concerns the whole record
    symptoms: tuple[str, ...] = ()  # other rules that fired because of this cause


@dataclass(frozen=True, kw_only=True)
class Rule:
    name: str
    title: str
    what: str
    why: str
    fix: str
    source: str
    check: Callable[[Record], Iterable[Finding]]
    # Rules whose findings, in the same processes, are only symptoms of this one's.
    explains: tuple[str, ...] = ()
    # What its faults do to the processes that have them, beyond costing time.
    accounts_for: tuple[TroubleKind, ...] = ()


def at_least(severity: Severity, level: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(level)


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    """Found by listing the folder, so that adding a rule is adding one file."""
    files = pkgutil.iter_modules(importlib.import_module("unspin.rules").__path__)
    rules = (importlib.import_module(f"unspin.rules.{file.name}").RULE for file in files if not file.ispkg)
    return tuple(sorted(rules, key=lambda rule: rule.name))


def find_rule(name: str) -> Rule:
    rules = {rule.name: rule for rule in all_rules()}
    if name not in rules:
        raise UnspinError(f"there is no rule named {name!r}; the rules are {', '.join(rules)}")
    return rules[name]
