import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from tests.support.commands import PYTHON, UNSPIN, clean_environment

PROGRAMS = Path(__file__).parent / "programs"
LAUNCHED = (UNSPIN, "run", "--quiet", PYTHON)


@contextlib.contextmanager
def started(*command, env=None, **options):
    words, environ = [str(word) for word in command], clean_environment(**(env or {}))
    with subprocess.Popen(words, env=environ, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def obeying(*python, env=None):
    """Yields a function that runs a line in that Python, and returns what the line calls `answer`."""
    with started(*python, PROGRAMS / "obeys.py", env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def tell(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        tell.pid = process.pid
        tell("pass")
        yield tell
