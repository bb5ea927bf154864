"""A stand-in for ggml, and a program on it."""

import os
from pathlib import Path

from tests.support.compiling import build

PROGRAMS = Path(__file__).parent / "programs"
CPUS = sorted(os.sched_getaffinity(0))
STEPS, GRAPHS = 20, 6


def on_cpus(count):
    return ("taskset", "-c", ",".join(map(str, CPUS[:count])))


def build_graphs(folder, *flags, compiler=None):
    options = {"compiler": compiler, "openmp": False}
    library = build(PROGRAMS / "pool.c", folder / "libggml-cpu.so", "-shared", "-fPIC", "-s", *flags, **options)
    return build(PROGRAMS / "graphs.c", folder / "graphs", library, "-lm", **options)


def graphs_result(members, counts=None):
    """What programs/pool.c computes. On stock, a crowded pool would take minutes."""
    values = [[1, 2, 3] + [0] * 13, [0] * 16]
    for count in counts or [members] * GRAPHS:
        own = list(range(count))
        for step in range(STEPS):
            for member in range(count):
                for other in range(count):
                    own[member] = (own[member] * 31 + values[step % 2][other]) % 2**32
                values[1 - step % 2][member] = own[member]
    return values[0][0]
