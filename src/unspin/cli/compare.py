import sys
from typing import Any

import click

from unspin.cli.experiment import experiment, replayable_input, run_options, timing_options
from unspin.cli.output import Output, output_options


@click.command("compare", context_settings={"allow_interspersed_args": False})
@timing_options
@click.option("--time-limit", type=float, metavar="SECONDS", help="Bound it all. By default about 60 s, or 6 runs.")
@click.option("--keep-threads", is_flag=True, help="Compare with `unspin run --keep-threads`, which changes no count.")
@click.option("--no-config", is_flag=True, help="Read neither unspin.toml nor pyproject.toml.")
@run_options
@output_options
def command(
    arguments: tuple[str, ...],
    output_format: str | None,
    output_path: str | None,
    redact: bool | None,
    **options: Any,
) -> None:
    """Say whether unspin speeds a command up, with the same results.

    It runs the command stock and under `unspin run` in turn, until the answer is clear: four times for a large effect.
    Exits 1 if the results are wrong, and 2 if the command fails.
    """
    from unspin.experiments.compare import compare

    output = Output.choose(output_format, output_path, redact)
    with experiment(output.redact) as progress:
        report = compare(arguments, stdin=replayable_input(), progress=progress, **options)
    output.write(report)
    sys.exit(report.exit_code)
