import contextlib
import os
import signal
import sys
from typing import TYPE_CHECKING

import click

from unspin.cli.output import Output, output_options
from unspin.errors import UnspinError
from unspin.system.writing import check_writable

if TYPE_CHECKING:
    from unspin.record.model import Record
    from unspin.rules._shared.rule import Severity


@click.command("doctor", context_settings={"allow_interspersed_args": False})
@click.option("--python", metavar="PATH", help="Scan this interpreter's environment. By default, the python on PATH.")
@click.option("--site-packages", metavar="DIR", help="Scan this folder of packages, which may be for another system.")
@click.option("--pid", type=click.IntRange(1, 2**31 - 1), metavar="PID", help="Watch a running process tree.")
@click.option("--record", metavar="FILE", help="Judge a saved record again.")
@click.option("--duration", type=float, metavar="SECONDS", help="Stop COMMAND, or stop watching PID, after this long.")
@click.option("--ready", metavar="REGEX", help="Measure, and count --duration, from the first line that matches.")
@click.option("--load", metavar="COMMAND", help="Once a server is ready, run this client, and then stop the server.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop COMMAND after this long, ready or not.")
@click.option("--save", metavar="FILE", help="Write the record, for --record and for `unspin diff`.")
@output_options
@click.option("--fail-on", type=click.Choice(["error", "warning", "info"]), help="Exit with 1 at this level or worse.")
@click.option("--verbose", "-v", is_flag=True, help="Show every table in full.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
def command(
    python: str | None,
    site_packages: str | None,
    pid: int | None,
    record: str | None,
    duration: float | None,
    ready: str | None,
    load: str | None,
    timeout: float | None,
    save: str | None,
    output_format: str | None,
    output_path: str | None,
    redact: bool | None,
    fail_on: "Severity | None",
    verbose: bool,
    arguments: tuple[str, ...],
) -> None:
    """Name the threading faults of an environment, a command or a running process, with evidence and a fix."""
    from unspin.diagnosis import doctor

    output = Output.choose(output_format, output_path, redact)
    if save is not None:
        check_writable(save)
        if record and os.path.realpath(save) == os.path.realpath(record):
            raise UnspinError(f"--save would overwrite the record {record}: give another name")
    output.refuse_to_overwrite(save, record)
    with output.keeping_stdout_clean() if arguments else contextlib.nullcontext():
        diagnosis = doctor(
            arguments or None,
            python=python,
            site_packages=site_packages,
            pid=pid,
            record=record,
            duration=duration,
            ready=ready,
            load=load,
            timeout=timeout,
        )
    try:
        if save is not None:
            (diagnosis.redacted() if redact else diagnosis).save(save)
    finally:
        output.write(diagnosis, verbose)
    status = _status_of(diagnosis.record) if arguments else 0
    sys.exit(status or int(fail_on is not None and diagnosis.has(fail_on)))


def _status_of(record: "Record") -> int:
    """The watched command's status as a shell gives it, or that of its --load where we ended it ourselves."""
    run = record.run
    if run is None:
        return 0
    if run.ending == "stopped":
        status = run.load_status or 0
        return status if status >= 0 else 128 - status
    if run.ending == "interrupted":
        return 128 + signal.SIGINT
    if run.ending == "signalled":
        return 128 + int(getattr(signal, run.signal or "", 0))
    return run.exit_code or 0
