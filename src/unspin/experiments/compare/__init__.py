"""Answers whether unspin helps a command, and whether its results stay the same."""

from unspin.experiments.compare.report import CompareReport
from unspin.experiments.compare.session import compare

__all__ = ["CompareReport", "compare"]
