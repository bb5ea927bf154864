"""Finds the fastest threading settings that leave a command's results as they are."""

from unspin.experiments.tune.report import Candidate, TuneReport
from unspin.experiments.tune.session import tune

__all__ = ["Candidate", "TuneReport", "tune"]
