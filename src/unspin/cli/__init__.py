"""The command line. Each command is a module of this package, imported only when it is used."""

import sys

from unspin.errors import UnspinError


def main() -> None:
    try:
        if sys.argv[1:2] == ["run"]:
            from unspin.cli.quick_run import run_if_simple

            run_if_simple(sys.argv[2:])

        from unspin.cli.group import unspin

        unspin(prog_name="unspin")
    except UnspinError as error:
        print(f"unspin: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
