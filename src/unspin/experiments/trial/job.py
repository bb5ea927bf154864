"""What to run, when to stop it, and what counts as its result."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from unspin.errors import UnspinError
from unspin.experiments.results.model import Tolerance

COPY = "copy"
MAX_COPIES = 256


@dataclass(frozen=True)
class Job:
    """Each field is the command-line option of that name. `prepare` and `load` are lines for the shell."""

    command: Sequence[str]
    check_files: Sequence[str] = ()
    checks: Sequence[str] = ()
    rtol: float | None = None
    atol: float | None = None
    until: str | None = None
    duration: float | None = None
    timeout: float | None = None
    prepare: str | None = None
    ready: str | None = None
    load: str | None = None
    metrics: Sequence[str] = ()
    copies: int = 1
    stdin: str = os.devnull  # a file that every run reads from its start

    def __post_init__(self) -> None:
        if isinstance(self.command, str) or not self.command:
            raise UnspinError("the command has to be a list of words, such as ['python', 'train.py']")
        if isinstance(self.checks, str) or isinstance(self.check_files, str):
            raise UnspinError("checks and check_files are lists of patterns")
        if self.load and not self.ready:
            raise UnspinError("--load needs --ready REGEX, the line that the server prints once it accepts requests")
        for name, seconds in (("--duration", self.duration), ("--timeout", self.timeout)):
            if seconds is not None and not 0 < seconds < math.inf:
                raise UnspinError(f"{name} takes a number of seconds above 0, not {seconds}")
        if not 1 <= self.copies <= MAX_COPIES:
            raise UnspinError(f"--copies takes a number from 1 to {MAX_COPIES}")
        named = [("--until", self.until), ("--ready", self.ready), *(("--metric", each) for each in self.metrics)]
        for name, pattern in (*named, *(("--check", check) for check in self.checks)):
            try:
                if pattern is not None and compile_pattern(pattern).search(""):
                    raise UnspinError(f"{name} {pattern!r} matches even an empty line")
            except (re.error, OverflowError) as error:
                raise UnspinError(f"{name} {pattern!r} is not a valid regular expression: {error}") from None
        Tolerance(self.rtol, self.atol)

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.rtol, self.atol)

    @property
    def compares_stdout(self) -> bool:
        return not (self.checks or self.check_files)

    def mentions(self, name: str) -> bool:
        return any(f"{{{name}}}" in text for text in (*self.command, self.prepare or "", self.load or ""))

    def for_copy(self, copy: int, params: Iterable[tuple[str, str]]) -> "Job":
        """With each {name} replaced. Other braces stay, since commands are full of them."""
        values = {**({COPY: str(copy)} if self.copies > 1 else {}), **dict(params)}
        quoted = {name: shlex.quote(value) for name, value in values.items()}
        return replace(
            self,
            command=[_fill(word, values) for word in self.command],
            check_files=[_fill(pattern, values) for pattern in self.check_files],
            prepare=self.prepare and _fill(self.prepare, quoted),
            load=self.load and _fill(self.load, quoted),
        )


def _fill(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{([\w-]+)\}", lambda match: values.get(match[1], match[0]), text)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.MULTILINE)
