import sys
from typing import Any

import click

from unspin.cli.experiment import experiment, replayable_input, run_options, timing_options
from unspin.cli.output import Output, output_options


class _CompareCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Gives each --maximize to the --metric before it, or else to the first. Only the parser knows the order."""
        names = [param.name for param in self.make_parser(ctx).parse_args(list(args))[2]]
        rest = super().parse_args(ctx, args)
        maximized = {max(0, names[:at].count("metric") - 1) for at, name in enumerate(names) if name == "maximize"}
        ctx.params["maximize"] = [index in maximized for index in range(max(1, names.count("metric")))]
        return rest


@click.command("compare", cls=_CompareCommand, context_settings={"allow_interspersed_args": False})
@timing_options
@click.option("--time-limit", type=float, metavar="SECONDS", help="Bound it all. By default about 60 s, or 3 rounds.")
@click.option("--keep-threads", is_flag=True, help="Compare with `unspin run --keep-threads`, which changes no count.")
@click.option("--one-thread/--no-one-thread", default=True, help="Also try one thread, as is the default.")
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

    It runs the command stock, under `unspin run` and on one thread in turn, until the answer is clear: 6 to 36
    times. Exits 1 if the results under unspin are wrong, and 2 if the command fails with and without unspin.
    """
    from unspin.experiments.compare import compare

    output = Output.choose(output_format, output_path, redact)
    with experiment(output.redact) as progress:
        report = compare(arguments, stdin=replayable_input(), progress=progress, **options)
    output.write(report)
    sys.exit(report.exit_code)
