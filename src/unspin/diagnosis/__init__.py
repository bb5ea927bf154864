"""`doctor` and `diff` as functions."""

from unspin.diagnosis.comparison import Comparison, diff
from unspin.diagnosis.diagnosis import Diagnosis, doctor

__all__ = ["Comparison", "Diagnosis", "diff", "doctor"]
