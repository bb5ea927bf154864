"""The variables of this process: whose each is, and the defaults that its libraries get. See docs/architecture.md."""

from __future__ import annotations

import os

from . import handover
from .foreign import c_function, c_text_function

# Without a library, which would know them by their address.
_defaults: dict[str, tuple[str, str | None]] = {}  # each value, and the program's that it hides


def default(name: str) -> str | None:
    """The value that we or the native library gave this variable, unless the program has set it since."""
    if get_default := c_text_function("unspin_get_default"):
        value = get_default(name.encode())
        return None if value is None else os.fsdecode(value)
    value, hidden = _defaults.get(name, (None, None))
    return value if os.environ.get(name) == hidden else None


def exported() -> dict[str, str]:
    return handover.exported(os.environ)


def is_set_by_user(*names: str) -> bool:
    """Whether the user or the program set one of these."""
    return any(os.environ.get(name) and name not in exported() and default(name) is None for name in names)


def put_default(name: str, value: object) -> None:
    """Sets a variable for this process's C libraries."""
    text = str(value)
    if name in exported():
        os.environ.update(handover.exporting(os.environ, {name: text}))
    elif add_default := c_function("unspin_add_default"):
        add_default(name.encode(), text.encode())
    else:
        _defaults[name] = text, os.environ.get(name)
        # Nothing keeps it from children, who can at least tell that it is ours.
        ours = {each: value for each in _defaults if (value := default(each))}
        for each, content in handover.exporting(os.environ, ours).items():
            os.putenv(each, content)
