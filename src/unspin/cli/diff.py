import click

from unspin.cli.output import Output, output_options


@click.command("diff")
@click.argument("sources", nargs=-1, metavar="[RECORD|FOLDER|PYTHON]...")
@click.option("--run", "lines", multiple=True, metavar="COMMAND", help="Run this shell command and compare it.")
@click.option("--duration", type=float, metavar="SECONDS", help="Stop each command after this long.")
@output_options
@click.option("--verbose", "-v", is_flag=True, help="Show every table in full.")
def command(
    sources: tuple[str, ...],
    lines: tuple[str, ...],
    duration: float | None,
    output_format: str | None,
    output_path: str | None,
    redact: bool | None,
    verbose: bool,
) -> None:
    """Show the differences that can affect threading, likeliest cause first.

    Give two records, interpreters or commands. Given many records, it points out the node that differs.
    """
    from unspin.diagnosis import diff

    output = Output.choose(output_format, output_path, redact)
    output.refuse_to_overwrite(*sources)
    with output.keeping_stdout_clean():
        comparison = diff(*sources, run=lines, duration=duration)
    output.write(comparison, verbose)
