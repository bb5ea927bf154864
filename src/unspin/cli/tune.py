import sys
from typing import Any

import click

from unspin.cli.experiment import experiment, replayable_input, run_options, timing_options
from unspin.cli.output import Output, output_options
from unspin.plan.config_search import FILE_NAME


def _parse_params(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[str]]:
    params = {}
    for text in texts:
        name, has_values, values = (part.strip() for part in text.partition("="))
        if not has_values:
            raise click.BadParameter(f"write {text!r} as NAME=VALUE,VALUE, such as workers=1,2,4")
        if name in params:
            raise click.BadParameter(f"{name} is given twice: list all its values in one")
        params[name] = [value.strip() for value in values.split(",")]
    return params


@click.command("tune", context_settings={"allow_interspersed_args": False})
@timing_options
@click.option(
    "--param",
    "params",
    multiple=True,
    metavar="NAME=A,B",
    callback=_parse_params,
    help="Also try these values for {NAME} in the command. The first is what you use now.",
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="Bound the whole search.")
@click.option("--resume", is_flag=True, help="Go on with a search that was interrupted or ran out of time.")
@click.option("--save", is_flag=True, help=f"Write the best settings to {FILE_NAME}, for `unspin run`.")
@run_options
@output_options
def command(
    arguments: tuple[str, ...],
    save: bool,
    output_format: str | None,
    output_path: str | None,
    redact: bool | None,
    **options: Any,
) -> None:
    """Find the fastest threading settings that give the same results.

    It runs the command some thirty times, and checks the result of each run.
    """
    from unspin.experiments.tune import tune
    from unspin.plan.config_editing import ConfigFile

    options["metric"], *others = options["metric"] or [None]
    if others:
        raise click.UsageError("tune takes one --metric; `unspin compare` takes several")
    output = Output.choose(output_format, output_path, redact)
    if save:
        output.refuse_to_overwrite(FILE_NAME)
        ConfigFile(FILE_NAME)  # a mistake in it must not cost the search
    with experiment(output.redact) as progress:
        report = tune(arguments, stdin=replayable_input(), progress=progress, **options)
    try:
        output.write(report)
    finally:
        if save and report.ending == "interrupted":
            progress.announce(f"{FILE_NAME} was not written, since the search was interrupted")
        elif save:
            for note in report.save():
                progress.announce(note)
    sys.exit(report.exit_code)
