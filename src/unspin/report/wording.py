"""Short phrases for what a record holds."""

import shlex

from unspin.catalog import POOLS
from unspin.record.model import MAIN, OTHER, PYTHON, UNSPIN, Event, Run

_LONGEST_COMMAND = 160
_OTHER_OWNERS = {MAIN: "main threads", PYTHON: "Python threads", OTHER: "other threads", UNSPIN: "unspin's runtime"}


def pool_title(name: str) -> str:
    return POOLS[name].title if name in POOLS else _OTHER_OWNERS.get(name, name)


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def duration(seconds: float) -> str:
    if seconds >= 0.1 or seconds == 0:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def span(least: int, most: int) -> str:
    return str(most) if least == most else f"{least}-{most}"


def shortened(text: str, length: int = _LONGEST_COMMAND) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def command_line(command: list[str]) -> str:
    return shortened(" ".join(word if word.startswith("<hidden") else shlex.quote(word) for word in command))


def ending(run: Run) -> str:
    return {
        "exited": f"exit status {run.exit_code}" if run.exit_code is not None else "exited",
        "signalled": f"killed by {run.signal}",
        "stopped": "stopped at the time limit",
        "interrupted": "interrupted",
        "running": "still running",
        "vanished": "ended while watched",
    }[run.ending]


def happening(event: Event) -> str:
    return {
        "load": f"loaded {event.name}",
        "variable": f"unset {event.name}" if event.value is None else f"set {event.name}={event.value}",
        "count": f"set the team size of {event.name} to {event.number}",
        "mask": f"{event.name or 'the program'} changed a mask to {counted(event.number, 'CPU')}",
        "fork": f"forked process {event.number}",
        "threads": f"started the first thread of {pool_title(event.name)}",
        "thread-failed": f"could not start a thread of {pool_title(event.name)}: {event.value}",
    }[event.kind]


def cause(event: Event) -> str:
    """The line of the program that led to an event."""
    line = f"{event.origin.file}:{event.origin.line} {event.origin.text}".strip() if event.origin else ""
    return " ".join(filter(None, [line, event.package and f"(through {event.package})"]))
