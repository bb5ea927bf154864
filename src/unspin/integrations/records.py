"""Doctor records from the nodes of a cluster, whichever engine carries them."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from unspin.errors import UnspinError
from unspin.record.model import Record
from unspin.record.storage import decode_record, save_record

StrPath = str | os.PathLike[str]


def record_here(command: Sequence[str] | None, duration: float | None) -> bytes | str:
    """This node's saved record, or why there is none. A process of its own keeps the doctor out of the worker."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "record.json"
        result = subprocess.run(
            [sys.executable, "-m", __name__, json.dumps([command, duration, str(path)])],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        if path.exists():
            return path.read_bytes()
    return result.stderr.strip().rpartition("\n")[2] or f"the doctor ended with status {result.returncode}"


def collect(replies: Mapping[str, bytes | str], folder: StrPath | None) -> dict[str, Record]:
    """The records by name. Those that arrived are saved in `folder` even when another node failed."""
    records = {name: decode_record(data, name) for name, data in sorted(replies.items()) if isinstance(data, bytes)}
    if folder is not None:
        os.makedirs(folder, exist_ok=True)
        for name, record in records.items():
            save_record(record, Path(folder) / (re.sub(r"[^\w.-]+", "-", name) + ".json"))
    if failures := [f"{name}: {reply}" for name, reply in replies.items() if isinstance(reply, str)]:
        raise UnspinError(f"{len(failures)} of {len(replies)} nodes gave no record; {failures[0]}")
    return records


def _main(command: list[str] | None, duration: float | None, path: str) -> None:
    from unspin.diagnosis import doctor

    try:
        doctor(command, python=sys.executable if command is None else None, duration=duration).save(path)
    except UnspinError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
