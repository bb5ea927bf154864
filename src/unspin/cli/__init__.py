"""The command line. Each command is a module of this package, imported only when it is used."""

import os
import sys

from unspin.errors import UnspinError
from unspin.words import printable_lines


def main() -> None:
    try:
        if sys.argv[1:2] == ["run"]:
            from unspin.cli.quick_run import run_if_simple

            run_if_simple(sys.argv[2:])

        from unspin.cli.group import unspin
        from unspin.cli.streams import guarded_streams

        with guarded_streams():
            unspin(prog_name="unspin")
    except UnspinError as error:
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.write(2, os.fsencode(f"unspin: {printable_lines(str(error))}\n"))
        except OSError:
            pass  # the status still tells
        sys.exit(error.exit_code)
