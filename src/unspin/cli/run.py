import os

import click

from unspin.launch.run import prepare, run
from unspin.plan.planner import MAX_THREADS, Options


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--threads", type=click.IntRange(1, MAX_THREADS), metavar="N", help="Size pools to N, not to the budget.")
@click.option("--keep-threads", is_flag=True, help="Change no thread count, so results keep their exact bits.")
@click.option("--quiet", "-q", is_flag=True, help="Print warnings only.")
@click.option("--dry-run", is_flag=True, help="Print the plan with its reasons, and run nothing.")
@click.option("--stats", metavar="FILE", help="Stay as the parent, and write what the runtime did as JSON.")
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="[--] COMMAND...")
def command(
    threads: int | None, keep_threads: bool, quiet: bool, dry_run: bool, stats: str | None, arguments: tuple[str, ...]
) -> None:
    """Run a program with pools that fit its CPUs and threads that wait well."""
    if threads and keep_threads:
        raise click.UsageError("--threads changes counts and --keep-threads forbids that: give one of them.")
    options = Options(threads, keep_threads)
    if dry_run:
        click.echo(prepare(arguments, options, os.environ).describe())
    else:
        run(arguments, options, quiet, stats)
