import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

from unspin.launch.run import prepare, run, say
from unspin.plan.config_reading import find_config, read_config
from unspin.plan.environment import is_disabled
from unspin.plan.planner import Options
from unspin.plan.variables import MAX_THREADS
from unspin.words import printable

_Command = TypeVar("_Command", bound=Callable[..., None])
_COUNT = click.IntRange(1, MAX_THREADS)
_PLAN_FLAGS = (
    click.option("--threads", type=_COUNT, metavar="N", help="Size pools to N, not to the budget."),
    click.option("--keep-threads", is_flag=True, help="Change no thread count, so results keep their exact bits."),
    click.option("--keep-openblas", is_flag=True, help="Leave the code of OpenBLAS, ggml and the like as it is."),
    click.option("--no-folding", is_flag=True, help="Run each member of an OpenMP team on its own thread."),
    click.option("--workers", type=_COUNT, metavar="N", help="Share the budget between N worker processes."),
    click.option("--config", "config_path", metavar="FILE", help="Read this file, not the nearest unspin.toml."),
    click.option("--no-config", is_flag=True, help="Read neither unspin.toml nor pyproject.toml."),
)


def plan_flags(function: _Command) -> _Command:
    """Adds the flags that `plan_options` takes."""
    for flag in reversed(_PLAN_FLAGS):
        function = flag(function)
    return function


def plan_options(
    threads: int | None,
    keep_threads: bool,
    workers: int | None,
    config_path: str | None,
    no_config: bool,
    pin: bool = False,
    keep_openblas: bool = False,
    no_folding: bool = False,
) -> Options:
    for flag, given in (("--threads", threads), ("--workers", workers), ("--pin", pin)):
        if given and keep_threads:
            raise click.UsageError(f"{flag} changes counts and --keep-threads forbids that: give one of them.")
    if config_path is not None and no_config:
        raise click.UsageError("give either --config or --no-config.")
    config = None
    if config_path is not None and not is_disabled(os.environ):
        config = read_config(config_path)
    elif not (no_config or is_disabled(os.environ)):
        config = find_config(warn=lambda warning: say(f"warning: {warning}"))
    return Options(threads, keep_threads, workers, pin, config, keep_openblas, no_folding)


@click.command("run", context_settings={"allow_interspersed_args": False})
@plan_flags
@click.option("--pin", is_flag=True, help="Give each worker its own cores, within one NUMA node.")
@click.option("--quiet", "-q", is_flag=True, help="Print warnings only.")
@click.option("--dry-run", is_flag=True, help="Print the plan with its reasons, and run nothing.")
@click.option("--stats", metavar="FILE", help="Stay as the parent, and write what the runtime did as JSON.")
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="[--] COMMAND...")
def command(quiet: bool, dry_run: bool, stats: str | None, arguments: tuple[str, ...], **flags: Any) -> None:
    """Run a program with pools that fit its CPUs and threads that wait well."""
    options = plan_options(**flags)
    if dry_run:
        from unspin.scan.openblas import forecast

        launch = prepare(arguments, options, os.environ)
        click.echo(launch.describe())
        for title, cure in forecast(launch, arguments[1:]):
            click.echo(printable(f"{title} {cure.describe(cure.library, 'will be')}"))
    else:
        run(arguments, options, quiet, stats)
