"""The process behind `watch()`: samples its parent until a byte arrives, then writes the record."""

import os
import select
import sys

from unspin.errors import UnspinError

READY = b"ready\n"


def main() -> None:
    from unspin.observe import machine_record
    from unspin.observe.attach import attach
    from unspin.observe.sampler import watch
    from unspin.record.model import Run
    from unspin.record.storage import encode_record

    record = machine_record()
    record.kind = "pid"
    tree = attach(os.getppid())
    os.write(sys.stdout.fileno(), READY)
    watch(tree, None, [], lambda: tree.root not in tree.live or bool(select.select([sys.stdin], [], [], 0)[0]))
    run = Run(seconds=tree.now(), ending="running")
    tree.complete(record, run)
    if record.processes:
        # We inherited the parent's present variables; /proc shows only those that it started with.
        run.command, record.processes[0].variables = record.processes[0].command, dict(record.variables)
    sys.stdout.buffer.write(encode_record(record))


if __name__ == "__main__":
    try:
        main()
    except UnspinError as error:
        sys.exit(str(error))
