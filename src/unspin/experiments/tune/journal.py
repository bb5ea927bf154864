"""Keeps what an unfinished search has measured, so that `--resume` can go on from there."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

import msgspec

from unspin.errors import UnspinError
from unspin.experiments.trial.runner import Progress
from unspin.experiments.trial.settings import Settings
from unspin.experiments.tune.search import Measurement
from unspin.version import __version__

_KEPT_SECONDS = 7 * 24 * 3600
_Entry = tuple[str, Measurement]


class Journal:
    """The search is repeatable, so it resumes by starting over and being told the answers that it already had."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.is_worth_keeping = False
        self._path = os.path.join(folder, "measurements")
        self._recorded: dict[str, deque[Measurement]] = defaultdict(deque)
        with contextlib.suppress(FileNotFoundError), open(self._path, "rb") as file:
            for line in file:
                with contextlib.suppress(msgspec.DecodeError):  # cut short by a crash
                    key, measurement = msgspec.json.decode(line, type=_Entry)
                    self._recorded[key].append(measurement)

    def recall(self, settings: Settings, stage: str) -> Measurement | None:
        recorded = self._recorded[ascii((settings, stage))]
        return recorded.popleft() if recorded else None

    def record(self, settings: Settings, stage: str, measurement: Measurement) -> None:
        self.is_worth_keeping = True
        with open(self._path, "ab") as file:
            file.write(b"\n" + msgspec.json.encode((ascii((settings, stage)), measurement)))


@contextlib.contextmanager
def open_journal(identity: object, environ: Mapping[str, str], resume: bool, progress: Progress) -> Iterator[Journal]:
    """`identity` holds all that the measurements depend on."""
    import fcntl

    name = hashlib.sha256(ascii((__version__, os.getcwd(), identity)).encode()).hexdigest()[:24]
    root = os.path.join(environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "unspin", "tune")
    with contextlib.ExitStack() as stack:
        try:
            os.makedirs(folder := os.path.join(root, name), 0o700, exist_ok=True)
            lock = stack.enter_context(open(os.path.join(folder, "lock"), "a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _forget_old(root, folder)
        except BlockingIOError:
            raise UnspinError("the same search is already running in this folder") from None
        except OSError as error:
            progress.announce(f"--resume will not be possible: cannot write {root}: {error.strerror}")
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="unspin-"))
        runs = os.path.join(folder, "runs")
        if resume and not os.path.isdir(runs):
            progress.announce("there is no unfinished search for this command and these options, so it starts afresh")
        if not resume:
            shutil.rmtree(runs, ignore_errors=True)
        os.makedirs(runs, exist_ok=True)
        journal = Journal(runs)
        try:
            yield journal
        finally:
            if not journal.is_worth_keeping:
                shutil.rmtree(folder, ignore_errors=True)


def _forget_old(root: str, current: str) -> None:
    os.utime(current)
    for entry in os.scandir(root):
        with contextlib.suppress(OSError):
            if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(entry.path)
