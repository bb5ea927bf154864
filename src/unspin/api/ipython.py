"""`%load_ext unspin`, which adds the `%%unspin` cell magic."""

import contextlib
from collections.abc import Callable
from typing import Any

from IPython.core.magic_arguments import MagicArgumentParser

from unspin.api.enable import enable
from unspin.api.limit import limit
from unspin.plan.variables import checked_count


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%unspin` and `%unspin`. Loading changes no pool."""
    from unspin.api.watch import watch

    add_magic(shell, watch)


def add_magic(shell: Any, watch: Callable[[], contextlib.AbstractContextManager[object]]) -> None:
    parser = MagicArgumentParser("unspin")
    parser.add_argument("--threads", type=thread_count, metavar="N")

    def magic(line: str, cell: str | None = None) -> object:
        """`%%unspin` runs a cell, and reports what its threads did. `%unspin` calls unspin.enable().

        `--threads N` sets every pool to N threads: for that cell, or from now on.
        """
        count = parser.parse_argstring(line).threads
        if cell is None:
            return enable(count)
        with watch() as report, limit(count) if count else contextlib.nullcontext():
            outcome = shell.run_cell(cell)
        shell.display_pub.publish(*shell.display_formatter.format(report))
        if not outcome.success:
            raise _AlreadyShown
        return None

    shell.register_magic_function(magic, "line_cell", "unspin")


def thread_count(text: str) -> int:
    return checked_count(int(text))


class _AlreadyShown(Exception):
    """Fails the outer cell, so that "Run all" stops, without a second traceback."""

    def _render_traceback_(self) -> list[str]:
        return []
