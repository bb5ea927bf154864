import json
import sys

import click

from unspin.cli.target import chosen_target, python_option
from unspin.launch.status import status_of


@click.command("status")
@python_option
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(python: str | None, output_format: str) -> None:
    """Say whether unspin is on in an environment, and prove it. Exits 1 if it is off."""
    status = status_of(chosen_target(python))
    click.echo(json.dumps(status.to_dict(), indent=2) if output_format == "json" else status.describe())
    sys.exit(0 if status.is_on else 1)
