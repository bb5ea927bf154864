"""What `verify` found."""

from typing import Literal

import msgspec

from unspin.experiments.results.model import Judgement

# "wrong" is wrong as the user runs it; "fragile" only under a setting that they do not use.
Conclusion = Literal["wrong", "fragile", "unchecked", "varies", "rounding drift", "identical"]


class Check(msgspec.Struct):
    """One setting that the command was run under."""

    name: str
    env: dict[str, str]
    judgement: Judgement | None = None  # None where it was not run
    not_exercised: str | None = None  # why the run says nothing about this setting
    evidence: str = ""

    @property
    def is_wrong(self) -> bool:
        return bool(self.judgement and self.judgement.is_wrong)

    @property
    def verdict(self) -> str:
        if self.judgement is None or self.not_exercised:
            return "not exercised"
        return self.judgement.verdict if self.judgement.is_checked or self.is_wrong else "unchecked"


class VerifyReport(msgspec.Struct):
    command: list[str]
    present: Check
    reference: str | None  # the settings that others were judged against
    checks: list[Check]
    pools: list[str]
    runs: int
    interrupted: bool = False

    @property
    def conclusion(self) -> Conclusion:
        if self.present.is_wrong:
            return "wrong"
        if any(check.is_wrong for check in self.checks):
            return "fragile"
        verdicts = {check.verdict for check in (self.present, *self.checks)}
        if self.present.verdict == "unchecked":
            return "unchecked"
        return "varies" if "varies" in verdicts else "rounding drift" if "rounding drift" in verdicts else "identical"

    def exit_code(self, strict: bool = False) -> int:
        if self.interrupted:
            return 130
        return int(self.conclusion == "wrong" or (strict and self.conclusion == "fragile"))
