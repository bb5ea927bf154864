"""`%load_ext unspin`, which adds the `%%unspin` cell magic."""

import contextlib
from typing import Any

from IPython.core.magic_arguments import MagicArgumentParser

import unspin
from unspin.plan.variables import checked_count


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%unspin` and `%unspin`. Loading changes no pool."""
    parser = MagicArgumentParser("unspin")
    parser.add_argument("--threads", type=thread_count, metavar="N")

    def magic(line: str, cell: str | None = None) -> object:
        """`%%unspin` runs a cell, and reports what its threads did. `%unspin` calls unspin.enable().

        `--threads N` sets every pool to N threads: for that cell, or from now on.
        """
        limit = parser.parse_argstring(line).threads
        if cell is None:
            return unspin.enable(limit)
        with unspin.watch() as report, unspin.limit(limit) if limit else contextlib.nullcontext():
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
