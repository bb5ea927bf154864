"""Answers whether a command's results depend on threading."""

from unspin.experiments.verify.checks import verify
from unspin.experiments.verify.report import Check, VerifyReport

__all__ = ["Check", "VerifyReport", "verify"]
