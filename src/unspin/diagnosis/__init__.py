"""`doctor` and `diff` as functions."""

from unspin.diagnosis.comparing import Comparison, diff
from unspin.diagnosis.examining import Diagnosis, doctor

__all__ = ["Comparison", "Diagnosis", "diff", "doctor"]
