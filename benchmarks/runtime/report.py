"""The tables, and the verdict on each target."""

import statistics
from collections.abc import Callable, Sequence

from benchmarks.paired import Ratio, mean_ratio
from benchmarks.reporting import print_ratio_target, print_table, print_target, print_worst_target
from benchmarks.runtime.cells import GROUPS, RIVALS, VARIANTS
from benchmarks.runtime.results import MOST_OVER_BEST_RIVAL, MOST_OVER_STOCK, Result, ratio_in_shared_rounds
from benchmarks.workloads import WITHOUT_OPENMP

Rival = Callable[[Result], str]


def _stock(_: Result) -> str:
    return "stock"


def _best_rival(result: Result) -> str:
    return result.fastest(RIVALS)


def _digest_verdict(result: Result) -> str:
    ours = set(result.digests["unspin"]) - {None}
    if len(result.stock_digests) > 1:
        return "stock varies"
    return "unchecked" if not ours else "equal" if ours == set(result.stock_digests) else "DIFFERENT"


def print_report(results: Sequence[Result]) -> None:
    print("Median milliseconds, wall / CPU. A * marks a variant with runs that were cut short and projected.")
    print("Ratios are unspin's wall time over the other's, paired by round, with 95% intervals.")
    print("Regions are counted by --stats in the timed processes, over all the loads that they served.\n")
    groups = {name: chosen for name in GROUPS if (chosen := [one for one in results if one.cell.group == name])}
    for name, chosen in groups.items():
        print(f"### {name}\n")
        _print_tables(chosen)
        print(f"- geometric mean to the best rival: {_mean(chosen, _best_rival)}\n")
    print("### Targets\n")
    _print_targets(results)


def _print_tables(results: Sequence[Result]) -> None:
    names = [name for name in VARIANTS if any(name in result.wall for result in results)]
    print_table(["cell", *names], ([result.cell, *(_times(result, name) for name in names)] for result in results))
    header = ["cell", "to stock", "to best rival", "rounds", "digest", "regions", "passed through"]
    print_table(header, map(_comparison, results))


def _times(result: Result, name: str) -> str:
    if name not in result.wall:
        return ""
    wall, cpu = (1000 * statistics.median(times[name]) for times in (result.wall, result.cpu))
    return f"{wall:.0f} / {cpu:.0f}{'*' if None in result.digests[name] else ''}"


def _comparison(result: Result) -> list[object]:
    rival = _best_rival(result)
    to_rival = f"{result.ratio_to(rival)} {rival}"
    counts = result.stats["regions"], result.stats["passed_through"]
    return [result.cell, result.ratio_to("stock"), to_rival, result.rounds, _digest_verdict(result), *counts]


def _print_targets(results: Sequence[Result]) -> None:
    unequal = [f"{one.cell} ({verdict})" for one in results if (verdict := _digest_verdict(one)) != "equal"]
    print_target("digests equal stock's", not unequal, "; ".join(unequal) or f"in {len(results)} cells")
    elsewhere = [
        str(one.cell)
        for one in results
        if one.stats["passed_through"] or not (one.stats["regions"] or one.cell.workload in WITHOUT_OPENMP)
    ]
    print_target("our runtime ran every region", not elsewhere, "; ".join(elsewhere) or "none passed through")
    _print_worst_cell("worst cell against stock", results, _stock, MOST_OVER_STOCK)
    _print_worst_cell("worst cell against its best rival", results, _best_rival, MOST_OVER_BEST_RIVAL)
    if pairs := [one for one in results if (one.cell.group, one.cell.load) == ("main", "pair")]:
        gain = mean_ratio(ratio_in_shared_rounds(one.wall["stock"], one.wall["unspin"]) for one in pairs)
        print_ratio_target("speed-up of two copies over stock, geometric mean", gain, at_least=4)
    if conda := [one for one in results if one.cell.group == "conda"]:
        print_ratio_target(
            "conda, against the best block time, geometric mean", _mean(conda, _best_rival), at_most=0.95
        )
    if gnu := [one for one in results if one.cell.group != "conda"]:
        print_ratio_target("against each cell's best rival, geometric mean", _mean(gnu, _best_rival), at_most=0.90)


def _mean(results: Sequence[Result], rival: Rival) -> Ratio:
    return mean_ratio(one.ratio_to(rival(one)) for one in results)


def _print_worst_cell(target: str, results: Sequence[Result], rival: Rival, limit: float) -> None:
    print_worst_target(target, {one.cell: one.ratio_to(rival(one)) for one in results}, limit)
