"""The waiting policy on a model of 64 and 192 CPUs. Its times are computed, so they are the same on every machine.

`python -m tests.model.test_large_machines` prints the table of docs/benchmarks.md.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.commands import run
from tests.support.compiling import build

NATIVE = Path(__file__).parents[2] / "native"
SIZES = (64, 192)
# Microseconds until a woken thread runs, as published for shallow and deep idle states.
SHALLOW, DEEP = 12, 200
# Microseconds of spinning. libomp's default stands for a runtime that never sleeps.
OURS, PASSIVE, ENDLESS = -1, 0, 200_000
# Microseconds: each member's least work, how much more it may have, and the serial work after a region.
PROGRAMS = {
    "small regions": (10, 5, 2),
    "uneven regions": (200, 1500, 50),
    "serial gaps of 1 ms": (100, 20, 1000),
    "serial gaps of 4 ms": (100, 20, 4000),
    "serial gaps of 30 ms": (1000, 100, 30_000),
}


class Region(NamedTuple):
    time_us: float
    spin_us: float


def build_model(folder):
    sources = [NATIVE / f"wait/{name}.c" for name in ("waiting", "bell", "contention")]
    flags = ("-D_GNU_SOURCE", '-D_Thread_local=__attribute__((section("per_thread")))', f"-I{NATIVE}", *sources)
    program = build(Path(__file__).with_name("large_machine.c"), folder / "model", *flags, openmp=False)

    def model(threads, latency, spin, name, *quota):
        return Region(*map(float, run(program, threads, latency, spin, *PROGRAMS[name], *quota).stdout.split()))

    return model


def least_time(model, threads, name):
    """Of a team that never sleeps, to which waking costs nothing."""
    return model(threads, 0, PASSIVE, name).time_us if "30 ms" in name else model(threads, 0, ENDLESS, name).time_us


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("model"))


def test_the_model_shows_the_published_cost_of_passive_waits(model):
    assert 30 < model(86, DEEP, PASSIVE, "small regions").time_us / least_time(model, 86, "small regions") < 60


@pytest.mark.parametrize("threads", SIZES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_sleeping_adds_at_most_a_twentieth(model, threads, name):
    least = least_time(model, threads, name)
    assert max(model(threads, latency, OURS, name).time_us for latency in (SHALLOW, DEEP)) < 1.05 * least


def test_a_fixed_spin_would_not_do(model):
    name = "serial gaps of 1 ms"
    assert model(192, DEEP, 750, name).time_us > 1.4 * least_time(model, 192, name)


@pytest.mark.parametrize("threads", SIZES)
def test_a_team_at_the_edge_of_its_quota_does_not_fall_asleep_for_good(model, threads):
    name = "small regions"
    assert model(threads, DEEP, OURS, name, threads - 0.5).time_us < 1.05 * least_time(model, threads, name)


@pytest.mark.parametrize("latency", [SHALLOW, DEEP])
def test_long_gaps_are_mostly_slept_through(model, latency):
    region = model(192, latency, OURS, "serial gaps of 30 ms")
    assert region.spin_us < region.time_us / 20


def print_table(model):
    print("| CPUs | Waking, µs | Program | Passive | 12 µs | 750 µs | unspin | Of its time spent spinning |")
    print("|---" * 8 + "|")
    for threads, latency, name in ((t, w, n) for t in SIZES for w in (SHALLOW, DEEP) for n in PROGRAMS):
        least = least_time(model, threads, name)
        regions = [model(threads, latency, spin, name) for spin in (PASSIVE, 12, 750, OURS)]
        ratios = " | ".join(f"{region.time_us / least:.2f}" for region in regions)
        print(f"| {threads} | {latency} | {name} | {ratios} | {regions[-1].spin_us / regions[-1].time_us:.0%} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(build_model(Path(scratch)))
