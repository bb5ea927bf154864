import json
import sys
from typing import TYPE_CHECKING

import click

from unspin.cli.target import chosen_target, python_option
from unspin.launch.status import Status, status_of

if TYPE_CHECKING:
    from unspin.diagnosis.tree_status import TreeStatus


@click.command("status")
@python_option
@click.option(
    "--pid",
    type=click.IntRange(1, 2**31 - 1),
    metavar="PID",
    help="Show the counters of this running process and its descendants instead.",
)
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(python: str | None, pid: int | None, output_format: str) -> None:
    """Say whether unspin is on in an environment or a running process, and prove it. Exits 1 if it is off."""
    status: Status | TreeStatus
    if pid is None:
        status = status_of(chosen_target(python))
    elif python is None:
        from unspin.diagnosis.tree_status import status_of_pid

        status = status_of_pid(pid)
    else:
        raise click.UsageError("--pid asks about a process and --python about an environment: give one of them")
    click.echo(json.dumps(status.to_dict(), indent=2) if output_format == "json" else status.describe())
    sys.exit(0 if status.is_on else 1)
