import math

import click


@click.command("top")
@click.argument("pid", type=click.IntRange(1, 2**31 - 1))
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 3600),
    default=1.0,
    show_default=True,
    metavar="SECONDS",
    help="Time between updates.",
)
@click.option(
    "--count",
    "-n",
    type=click.IntRange(1),
    metavar="N",
    help="Stop after N updates. By default a terminal is updated until Ctrl-C, and a pipe gets one update.",
)
def command(pid: int, interval: float, count: int | None) -> None:
    """Show a running process tree live, by process and pool."""
    from unspin.diagnosis.top_view import show

    if math.isnan(interval):
        raise click.BadParameter("nan is not a number of seconds", param_hint="--interval")
    show(pid, interval, count)
