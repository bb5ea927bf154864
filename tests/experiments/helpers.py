import json
import time
from pathlib import Path

import psutil

from tests.experiments import scripted_clock
from tests.support.commands import PYTHON, run
from unspin.experiments.results.judge import judge
from unspin.experiments.results.model import Knowledge, Tolerance
from unspin.experiments.trial import checked_files
from unspin.experiments.trial.stream import Excerpt

PROGRAMS = Path(__file__).parent / "programs"
ON_ONE_THREAD = '[ "$OMP_NUM_THREADS" = 1 ]'
# It fills a pipe, and so ends only once unspin has finished starting the run and reads its output.
ONCE_WATCHED = "head -c 2000000 /dev/zero >&2"
SCRIPTED_UNSPIN = (PYTHON, scripted_clock.__file__)


def shell(script):
    return "--", "sh", "-c", script


def experiment(*arguments, **options):
    """The `unspin` command, on the scripted clock."""
    return run(*SCRIPTED_UNSPIN, *arguments, **options)


def report_of(name, *arguments, status=0, **options):
    result = experiment(name, "--format", "json", *arguments, check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def checks_of(report):
    return {check["name"]: check for check in report["checks"]}


def judge_logs(*logs, **tolerance):
    """Judges the last log against the others."""

    def results(log):
        excerpt = Excerpt()
        excerpt.add(log.encode())
        return excerpt.save("log", "log", ".", open_ended=False)

    *references, candidate = map(results, logs)
    return judge(references, candidate, Knowledge(Tolerance(**tolerance), since=time.time() - 61))


def judge_files(name, *writers, **tolerance):
    """Each writer is a file's content, or a function that writes it. The last is judged against the others."""
    runs = []
    for writer in writers:
        if callable(writer):
            writer(name)
        else:
            Path(name).write_bytes(writer if isinstance(writer, bytes) else writer.encode())
        runs.append(checked_files.collect([name], {}, ".", open_ended=False))
    return judge(runs[:-1], runs[-1], Knowledge(Tolerance(**tolerance)))


def numbers_in(path):
    return list(map(int, Path(path).read_text().split())) if Path(path).exists() else []


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
