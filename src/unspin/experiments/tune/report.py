"""What `tune` found."""

import os
from typing import Literal

import msgspec

from unspin.errors import UnspinError
from unspin.experiments.results.model import Judgement
from unspin.experiments.trial.settings import Settings
from unspin.plan.config import FILE_NAME, Config, write_config

Status = Literal["best", "measured", "stopped early", "rejected"]
Ending = Literal["complete", "time limit", "interrupted"]


class Candidate(msgspec.Struct):
    settings: Settings
    status: Status
    threads: int  # the count that pools start with
    env: dict[str, str]  # the variables that give these settings without the launcher
    figures: list[float]  # the objective, run by run
    figure: float | None  # their median
    speedup: float | None  # over the baseline, from those medians
    judgement: Judgement | None  # the gravest of its runs; None where none finished
    seconds: float = 0.0  # the length of a run
    is_baseline: bool = False


class TuneReport(msgspec.Struct):
    command: list[str]
    objective: str
    pools: list[str]
    copies: int
    present: Judgement  # of the user's own settings, against the reference
    baseline: Candidate | None  # what gains are measured from: the user's settings, or those made safe
    best: Candidate | None  # None where no settings gave a result to trust
    candidates: list[Candidate]  # ranked
    config: Config | None = None  # gives `best` under `unspin run`
    speedup: float = 1.0  # exactly 1 unless fresh runs confirmed a gain
    interval: tuple[float, float] | None = None  # of the challenger's speedup, whether or not it won
    pairs: int = 0
    ending: Ending = "complete"
    is_checked: bool = True
    runs: int = 0
    seconds: float = 0.0

    @property
    def improved(self) -> bool:
        return bool(self.best and not self.best.is_baseline)

    @property
    def rejected(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.status == "rejected"]

    @property
    def exit_code(self) -> int:
        return 130 if self.ending == "interrupted" else int(self.best is None)

    def save(self, path: str | os.PathLike[str] = FILE_NAME) -> None:
        """Writes the best settings where `unspin run` reads them."""
        if self.config is None:
            raise UnspinError("no settings gave a result to trust, so there is nothing to save", 1)
        write_config(self.config, path)
