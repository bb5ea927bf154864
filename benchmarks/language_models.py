"""A real model in llama.cpp's and Ollama's servers, against stock and the best count chosen by hand."""

import argparse
import contextlib
import os
import select
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.crowding import Copies, Pace, Race, add_generation
from benchmarks.gguf_model import gguf_model
from benchmarks.neighbours import PLACES, start_in, usable_places, why_no_cgroup
from benchmarks.programs.language_model import TOKENS
from benchmarks.reporting import (
    RESULTS,
    positive,
    print_ratio_target,
    print_table,
    print_target,
    progress,
    save_samples,
)
from benchmarks.residents import run_together
from benchmarks.variants import OURS, STOCK, Variant, conda_environment, program
from tests.support.cgroups import cpu_quota

ENGINES = {"llama.cpp": "llama.cpp=*=cpu*", "ollama": "ollama=*=cpu*"}
LOADS = ("alone", "pair", "busy", "quota")
_CPUS = len(os.sched_getaffinity(0))
_HOSTS_COUNT = 16
_SET_UP_SECONDS = 300
_LIMITS = {"alone": 1.05, "pair": 1.2, "busy": 1.2, "quota": 1.2}


class Entrant(NamedTuple):
    variant: Variant
    threads: int


def _entrants(has_quota: bool) -> dict[str, Entrant]:
    """Stock takes minutes for one token with the host's count under the quota, and so stays out there."""
    if has_quota:
        return {"unspin": Entrant(OURS, _HOSTS_COUNT), "1 by hand": Entrant(STOCK, 1)}
    by_hand = {f"{count} by hand": Entrant(STOCK, count) for count in sorted({1, max(_CPUS // 2, 1)})}
    return {"unspin": Entrant(OURS, _CPUS), "stock": Entrant(STOCK, _CPUS), **by_hand}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks language_models", description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS)
    parser.add_argument("--places", nargs="+", choices=PLACES, default=list(PLACES), help="of the neighbour")
    parser.add_argument("--generations", type=positive, default=2, help="of fresh processes")
    parser.add_argument("--rounds", type=positive, default=6, help="in each; three times as many alone")
    parser.add_argument("--llama", type=Path, default=RESULTS / "llama", help="its environment, made if missing")
    parser.add_argument("--ollama", type=Path, default=RESULTS / "ollama", help="likewise. It cannot be the same one")
    parser.add_argument("--model", type=Path, default=RESULTS / "model.gguf", help="made if missing")
    parser.add_argument("--output", type=Path, default=RESULTS / "language_models.json", help="for the raw samples")
    options = parser.parse_args(arguments)
    model, places, loads = gguf_model(options.model), usable_places(options.places), list(options.loads)
    if "quota" in loads and (reason := why_no_cgroup()):
        print(f"The quota is left out, since no cgroup can be made: {reason}.\n")
        loads.remove("quota")
    races: list[Race] = []
    for engine in options.engines:
        prefix = conda_environment(options.ollama if engine == "ollama" else options.llama, ENGINES[engine])
        own = [
            Race(engine, load, place) for load in loads for place in (places if load in ("pair", "busy") else [None])
        ]
        for generation in range(options.generations):
            progress(f"{engine}, generation {generation + 1}")
            for has_quota in False, True:
                if group := [race for race in own if (race.load == "quota") == has_quota]:
                    _run_generation(group, program("language_model", engine, prefix, model), options.rounds)
        races += own
        save_samples(options.output, {str(race): race.wall for race in races})
    _report(races)


def _run_generation(races: Sequence[Race], command: Sequence[str], rounds: int) -> None:
    has_quota = races[0].load == "quota"
    with contextlib.ExitStack() as stack:

        def start(entrant: Entrant) -> Copies:
            prefix = stack.enter_context(cpu_quota(1)) if has_quota else ()

            def start_one(place: str) -> "subprocess.Popen[str]":
                process = stack.enter_context(
                    start_in(place, entrant.variant, [*command, str(entrant.threads)], prefix)
                )
                select.select([process.stdout], [], [], _SET_UP_SECONDS)  # two of stock's at once would take minutes
                return process

            return Copies(races, start_one)

        copies = {name: start(entrant) for name, entrant in _entrants(has_quota).items()}
        for group in copies.values():
            group.ready() if has_quota else group.check_places()
        yardstick = run_together(copies["1 by hand"].ready()[:1])[0].wall
        for race in races:
            add_generation(
                race, {name: copies[name].of(race) for name in copies}, _pace(race, list(copies), yardstick, rounds)
            )


def _pace(race: Race, names: Sequence[str], yardstick: float, rounds: int) -> Pace:
    """Crowded, stock is so far behind that one round shows it."""

    def schedule(so_far: Race) -> list[str]:
        if race.load == "alone":
            return ["stock", "unspin"] if so_far.rounds() < 3 * rounds else []
        return [name for name in names if so_far.rounds() < (1 if name == "stock" else rounds)]

    return Pace(yardstick, schedule=schedule)


def _rival(race: Race) -> str:
    by_hand = [name for name in race.wall if name.endswith("by hand")]
    return min(by_hand, key=lambda name: statistics.median(race.wall[name]), default="stock")


def _speed(race: Race, name: str) -> str:
    """With a * where runs were cut short and projected."""
    if not race.wall.get(name):
        return ""
    return f"{TOKENS / statistics.median(race.wall[name]):.3g}{'*' if None in race.digests[name] else ''}"


def _report(races: Sequence[Race]) -> None:
    rows = (
        [race, _speed(race, "stock"), _speed(race, _rival(race)), _speed(race, "unspin"), _rival(race)]
        for race in races
    )
    print_table(["cell", "stock, tokens/s", "rival", "unspin", "the rival is"], rows)
    for race in races:
        print_ratio_target(f"{race}: time over the rival's", race.ratio("unspin", _rival(race)), _LIMITS[race.load])
    for engine in dict.fromkeys(race.program for race in races):
        own = [race for race in races if race.program == engine]
        digests = {digest for race in own for each in race.digests.values() for digest in each} - {None}
        is_whole = all(any(race.digests["unspin"]) for race in own)
        print_target(
            f"{engine}: identical tokens", is_whole and len(digests) == 1, f"{len(digests)} distinct among all runs"
        )
