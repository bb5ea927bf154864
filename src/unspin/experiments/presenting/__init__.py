"""Formats the reports of `verify` and `tune`, and shows their progress."""
