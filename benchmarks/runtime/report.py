"""The tables, and the verdict on each target."""

import statistics
from collections.abc import Callable, Sequence

from benchmarks.paired import paired_ratio, pooled_ratio
from benchmarks.reporting import print_ratio_target, print_table, print_target
from benchmarks.runtime.cells import GROUPS, SAME_COUNT_RIVALS, VARIANTS
from benchmarks.runtime.measure import Result

Rival = Callable[[Result], str]
# The RNN's tensors are too small for today's PyTorch to start a region.
_WITHOUT_OPENMP = ("numpy", "rnn")


def _stock(_: Result) -> str:
    return "stock"


def _fastest(result: Result, names: Sequence[str]) -> str:
    present = [name for name in names if name in result.wall]
    return min(present, key=lambda name: statistics.geometric_mean(result.wall[name]))


def _best_rival(result: Result) -> str:
    return _fastest(result, SAME_COUNT_RIVALS)


def _best_of_all(result: Result) -> str:
    return _fastest(result, (*SAME_COUNT_RIVALS, "one-thread"))


def _against(result: Result, rival: Rival) -> tuple[list[float], list[float]]:
    return result.wall["unspin"], result.wall[rival(result)]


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
        _print_targets(chosen)
        if name == "teams":
            _print_team_targets(chosen)
        print()
    if len(groups) > 1:
        print("### All groups\n")
        _print_targets(results)


def _print_tables(results: Sequence[Result]) -> None:
    names = [name for name in VARIANTS if any(name in result.wall for result in results)]
    print_table(["cell", *names], ([result.cell, *(_times(result, name) for name in names)] for result in results))
    header = ["cell", "to stock", "to best rival", "to best of all", "digest", "regions", "passed through"]
    print_table(header, map(_comparison, results))


def _times(result: Result, name: str) -> str:
    if name not in result.wall:
        return ""
    wall, cpu = (1000 * statistics.median(times[name]) for times in (result.wall, result.cpu))
    return f"{wall:.0f} / {cpu:.0f}{'*' if None in result.digests[name] else ''}"


def _comparison(result: Result) -> list[object]:
    rivals = (f"{paired_ratio(*_against(result, rival))} {rival(result)}" for rival in (_best_rival, _best_of_all))
    counts = result.stats["regions"], result.stats["passed_through"]
    return [result.cell, paired_ratio(*_against(result, _stock)), *rivals, _digest_verdict(result), *counts]


def _print_targets(results: Sequence[Result]) -> None:
    unequal = [f"{one.cell} ({verdict})" for one in results if (verdict := _digest_verdict(one)) != "equal"]
    print_target("digests equal stock's", not unequal, "; ".join(unequal) or f"in {len(results)} cells")
    elsewhere = [
        str(one.cell)
        for one in results
        if one.stats["passed_through"] or not (one.stats["regions"] or one.cell.setup.workload in _WITHOUT_OPENMP)
    ]
    print_target("our runtime ran every region", not elsewhere, "; ".join(elsewhere) or "none passed through")
    for limit in (1.10, 1.05):
        _print_worst_cell("worst cell against stock", results, _stock, limit)
    if pairs := [one for one in results if (one.cell.group, one.cell.load) == ("main", "pair")]:
        gain = pooled_ratio((one.wall["stock"], one.wall["unspin"]) for one in pairs)
        print_ratio_target("speed-up of two copies over stock, geometric mean", gain, at_least=4)
    overall = pooled_ratio(_against(one, _best_rival) for one in results)
    for limit in (1.05, 0.90):
        print_ratio_target("against each cell's best rival, geometric mean", overall, at_most=limit)
    _print_worst_cell("worst cell against its best rival", results, _best_rival, 1.10)
    to_all = pooled_ratio(_against(one, _best_of_all) for one in results)
    print(f"- against each cell's best of all, one thread included, geometric mean: {to_all}")


def _print_worst_cell(target: str, results: Sequence[Result], rival: Rival, limit: float) -> None:
    ratios = {str(one.cell): paired_ratio(*_against(one, rival)) for one in results}
    worst = max(ratios, key=ratios.__getitem__)
    over = [ratio for ratio in ratios.values() if ratio.value > limit]
    note = f" in {worst}; {len(over)} of {len(ratios)} over, {sum(ratio.low > limit for ratio in over)} beyond noise"
    print_ratio_target(target, ratios[worst], at_most=limit, note=note)


def _print_team_targets(results: Sequence[Result]) -> None:
    for one in results:
        if one.cell.setup.workload == "copy" and "one-thread" in one.cpu:
            cost = paired_ratio(one.cpu["unspin"], one.cpu["one-thread"])
            print_ratio_target(f"{one.cell}: CPU seconds over one thread's", cost, at_most=1.5)
            print_ratio_target(f"{one.cell}: wall time over stock's", paired_ratio(*_against(one, _stock)), at_most=1)
