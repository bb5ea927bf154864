"""Watches a program on its own runtimes, and makes a record of what its threads did."""

from unspin.observe.attach import observe_pid
from unspin.observe.command import observe_command
from unspin.observe.context import machine_record

__all__ = ["machine_record", "observe_command", "observe_pid"]
