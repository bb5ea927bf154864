"""Wraps another library's function while keeping its name, signature and pickling."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces `owner.name` with the decorated function, which gets the original as its first argument."""
    import functools

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        if getattr(original, "_unspin_wraps", False):
            return

        @functools.wraps(original)
        def call(*arguments: Any, **options: Any) -> Any:
            return wrapper(original, *arguments, **options)

        call._unspin_wraps = True  # type: ignore[attr-defined]
        setattr(owner, name, call)

    return replace
