import sys
from typing import Any

import click

from unspin.cli.experiment import experiment, replayable_input, run_options
from unspin.cli.output import Output, output_options


@click.command("verify", context_settings={"allow_interspersed_args": False})
@click.option("--strict", is_flag=True, help="Exit 1 also if results break under a setting that you don't use.")
@click.option("--quick", is_flag=True, help="Try only one thread, smaller teams and unspin's runtime: about five runs.")
@click.option("--repeats", default=3, show_default=True, metavar="N", help="Runs of the command as it is.")
@run_options
@output_options
def command(
    arguments: tuple[str, ...],
    strict: bool,
    output_format: str | None,
    output_path: str | None,
    redact: bool | None,
    **options: Any,
) -> None:
    """Say whether a command's results depend on threading.

    It runs the command about ten times. Exits 1 if the results are wrong as you run it.
    """
    from unspin.experiments.verify import verify

    output = Output.choose(output_format, output_path, redact)
    with experiment(output.redact) as progress:
        report = verify(arguments, stdin=replayable_input(), progress=progress, **options)
    output.write(report)
    sys.exit(report.exit_code(strict))
