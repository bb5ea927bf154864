import json
from pathlib import Path

from tests.support.commands import unspin

PROGRAMS = Path(__file__).parent / "programs"


def answers(*command, flags=(), env=None, **options):
    """The JSON lines that a command prints under `unspin run`."""
    env = {"PYTHONPATH": PROGRAMS, **(env or {})}
    result = unspin("run", "--quiet", *flags, "--", *command, env=env, **{"timeout": 250, **options})
    assert "may keep its own size" not in result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def counts(answer):
    """Every size that a report.py answer holds."""
    assert answer["openmp"] and answer["blas"] and answer["in_thread"]
    return {*answer["openmp"], *answer["blas"], *answer["in_thread"]}


def is_pinned_to_one_core(answer):
    """OpenBLAS then has one thread, and OpenMP the two that a team may need."""
    return (answer["blas"], answer["openmp"], answer["in_thread"]) == ([1], [2], [2])


def each_has_one_of(cpus, workers):
    return sorted(worker["cpus"] for worker in workers) == [[cpu] for cpu in cpus]
