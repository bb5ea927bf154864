"""What an adapter says about one library's pool."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from unspin.catalog.values import Values

Kind = Literal["openmp", "blas", "framework", "library"]
Role = Literal["count", "limit", "wait", "binding", "dynamic", "other"]


class Variable(NamedTuple):
    name: str
    role: Role
    values: Values


class Pool(NamedTuple):
    name: str  # a stable identifier, such as "gnu-openmp"
    title: str  # for people, such as "GNU OpenMP"
    kind: Kind
    # Glob patterns in lower case for the end of a library's path, with forward slashes.
    linux: tuple[str, ...] = ()
    macos: tuple[str, ...] = ()
    windows: tuple[str, ...] = ()
    # Glob patterns for the kernel's 15-character thread names. Most pools leave their threads unnamed.
    thread_names: tuple[str, ...] = ()
    # Among those whose role is "count", the first that is set wins.
    variables: tuple[Variable, ...] = ()
    module: str | None = None  # the Python module that brings the pool

    @property
    def count_variables(self) -> tuple[Variable, ...]:
        """The variables that size this pool, strongest first."""
        return tuple(variable for variable in self.variables if variable.role == "count")

    def count_from(self, environ: Mapping[str, str]) -> tuple[str, int] | None:
        """The variable that sizes this pool in `environ` and its count, or None where the default applies."""
        for variable in self.count_variables:
            text = environ.get(variable.name, "")
            if variable.values.accepts(text) and (count := int(text.partition(",")[0])) > 0:
                return variable.name, count
        return None
