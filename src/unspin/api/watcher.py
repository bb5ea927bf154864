"""The process behind `watch()`, and how to start it. It samples its parent until a byte arrives, then reports.

An environment's copy of this file starts the watcher of whichever unspin is now at home, so its protocol has to last.
"""

import contextlib
import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator, Mapping

from unspin.errors import UnspinError

_READY = b"ready\n"
# Asks for the report as a notebook shows it, in place of the record.
DISPLAY = "--display"


class Outcome:
    data: bytes | None = None
    failure = ""  # why there is no data


@contextlib.contextmanager
def watched(python: str, environ: Mapping[str, str], *flags: str) -> Iterator[Outcome]:
    """Has `python`, which can import unspin, watch this process. The outcome is complete after the block."""
    outcome = Outcome()
    try:
        process = _start([python, "-P", "-m", "unspin.api.watcher", *flags], environ)
    except (OSError, UnspinError) as error:
        outcome.failure = str(error)
        yield outcome
        return
    try:
        yield outcome
    finally:
        try:
            # A byte and not end of file, since workers forked in the block hold the pipe open too.
            data, errors = process.communicate(b"\n")
        finally:
            process.kill()
        if process.returncode == 0:
            outcome.data = data
        else:
            outcome.failure = _last_line(errors)


def _start(command: list[str], environ: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    if sys.platform != "linux":
        raise UnspinError("watching a process needs Linux")
    # Its own session keeps Ctrl-C from it, so that an interrupted block still gets its report.
    process = subprocess.Popen(
        command,
        env=environ,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
    )
    if process.stdout is None or process.stdout.readline() != _READY:
        raise UnspinError(_last_line(process.communicate(b"\n")[1]))
    return process


def _last_line(errors: bytes) -> str:
    return os.fsdecode(errors).strip().rpartition("\n")[2] or "the watching process was ended"


def main() -> None:
    from unspin.observe import machine_record
    from unspin.observe.attach import attach
    from unspin.observe.sampler import watch
    from unspin.record.model import Run
    from unspin.record.storage import encode_record

    record = machine_record()
    record.kind = "pid"
    tree = attach(os.getppid())
    os.write(sys.stdout.fileno(), _READY)
    watch(tree, None, [], lambda: tree.root not in tree.live or bool(select.select([sys.stdin], [], [], 0)[0]))
    run = Run(seconds=tree.now(), ending="running")
    tree.complete(record, run)
    if record.processes:
        # We inherited the parent's present variables; /proc shows only those that it started with.
        run.command, record.processes[0].variables = record.processes[0].command, dict(record.variables)
    if DISPLAY in sys.argv:
        from unspin.diagnosis import Diagnosis

        report = Diagnosis(record)
        print(json.dumps({"text/plain": str(report).rstrip(), "text/html": report._repr_html_()}))
    else:
        sys.stdout.buffer.write(encode_record(record))


if __name__ == "__main__":
    try:
        main()
    except UnspinError as error:
        sys.exit(str(error))
