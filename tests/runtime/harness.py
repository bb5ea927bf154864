"""Builds the programs under programs/, and runs them on stock libgomp and on our runtime."""

import os
from pathlib import Path

import pytest

from tests.support.commands import run, run_with_stats
from tests.support.compiling import build

PROGRAMS = Path(__file__).parent / "programs"
CPUS = sorted(os.sched_getaffinity(0))
ONE_CPU = ("taskset", "-c", str(CPUS[0]))
TIMEOUT = 90

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def names_in(*folders):
    return sorted(f"{folder}/{path.name}" for folder in folders for path in (PROGRAMS / folder).iterdir())


class Programs:
    """Compiles each program once, when it is first asked for."""

    def __init__(self, folder, *flags, compilers=None):
        self._folder, self._flags, self._compilers = folder, flags, compilers or {}

    def __getitem__(self, name):
        source = PROGRAMS / name
        output = self._folder / source.stem
        if not output.exists():
            build(source, output, "-rdynamic", *self._flags, compiler=self._compilers.get(source.suffix))
        return output


def on_stock(*command, env=None, **options):
    # The policy changes no result, and spares a busy machine libgomp's spinning. By ON_STOCK a program can avoid a
    # fault of that runtime's.
    return run(*command, env={"OMP_WAIT_POLICY": "passive", "ON_STOCK": 1} | (env or {}), timeout=TIMEOUT, **options)


def on_ours(*command, **options):
    return run_with_stats(*command, flags=["--keep-threads"], timeout=TIMEOUT, **options)


def assert_served(stats):
    assert stats["regions"] > 0, stats
    assert stats["passed_through"] == 0, stats


def assert_passed_through(stats, reason):
    assert stats["passed_through"] > 0, stats
    assert stats["pass_through_reasons"] == {reason: stats["passed_through"]}


def served(*command, **options):
    """The output of a command whose regions all ran on our runtime."""
    result, stats = on_ours(*command, **options)
    assert_served(stats)
    return result.stdout


def compare(*command, **options):
    """Checks that a command prints the same on both runtimes, and returns what it printed with our counters."""
    expected = on_stock(*command, **options)
    result, stats = on_ours(*command, **options)
    assert expected.stdout
    assert_same_outcome(result, expected)
    return result.stdout, stats


def served_like_stock(*command, **options):
    output, stats = compare(*command, **options)
    assert_served(stats)
    return output


def at_random(seed=1):
    return {"UNSPIN_FOLD_AT_RANDOM": seed}


def folded(*command, env=None, expected=None, **options):
    """The output of a command whose teams were folded and rescued at random. `expected` is its result on stock."""
    # A program with few regions may be left unfolded by chance.
    rescues = 0
    for seed in range(1, 11):
        result, stats = on_ours(*command, env=at_random(seed) | (env or {}), **options)
        assert_served(stats)
        if expected:
            assert_same_outcome(result, expected)
        if stats["regions_folded"]:
            return result.stdout
        rescues += stats["rescues"]
    # A caller that waits for the others at once is rescued before any guest begins.
    assert rescues, f"no seed folded a region: {stats}"
    return result.stdout


def folded_like_stock(*command, **options):
    expected = on_stock(*command, **options)
    assert expected.stdout
    return folded(*command, expected=expected, **options)


def assert_same_outcome(ours, stock):
    assert (ours.returncode, ours.stderr) == (stock.returncode, stock.stderr), ours
    assert_same_lines(ours.stdout, stock.stdout)


def assert_same_lines(ours, stock):
    """Shows only the first difference: some outputs have thousands of lines."""
    our_lines, stock_lines = ours.splitlines(), stock.splitlines()
    for index, (our_line, stock_line) in enumerate(zip(our_lines, stock_lines, strict=False)):
        context = "\n".join(stock_lines[max(0, index - 3) : index])
        assert our_line == stock_line, f"line {index + 1}, after\n{context}\nours:  {our_line}\nstock: {stock_line}"
    assert len(our_lines) == len(stock_lines), ours[-1000:]
