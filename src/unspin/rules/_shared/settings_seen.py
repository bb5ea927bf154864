"""The threading variables that the user chose, wherever a record shows them."""

from collections.abc import Iterator
from typing import NamedTuple

from unspin.record.model import Record


class Settings(NamedTuple):
    variables: dict[str, str]
    places: dict[str, str]  # where each variable that is not the record's own was set

    def describe(self, name: str) -> str:
        return f"{name}={self.variables[name]!r} {self.places.get(name, 'in the environment')}"


def settings_seen(record: Record) -> Iterator[Settings]:
    """The record's own variables, then each process's as it started and after its own code changed them."""
    yield Settings(record.variables, {})
    writes = [event for event in record.events if event.kind == "variable"]
    by_packages = {(event.name, event.value) for event in writes if event.package}
    for process in record.processes:
        variables = {
            name: value
            for name, value in process.variables.items()
            if (name, value) not in by_packages or record.variables.get(name) == value
        }
        places = {name: f"as process {process.pid} started" for name, _ in variables.items() - record.variables.items()}
        yield Settings(dict(variables), dict(places))
        for event in record.events_of(process, "variable"):
            if event.package:
                continue
            if event.value is None:
                variables.pop(event.name, None)
            elif event.origin:
                variables[event.name] = event.value
                places[event.name] = f"at line {event.origin.line} of {event.origin.file!r}"
        yield Settings(variables, places)
