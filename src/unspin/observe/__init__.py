"""Watches a program on its own runtimes, and makes a record of what its threads did."""

from unspin.observe.context import machine_record

__all__ = ["machine_record"]
