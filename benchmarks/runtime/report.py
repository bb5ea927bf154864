"""The tables, and the verdict on each target."""

import statistics
from collections.abc import Callable, Sequence

from benchmarks.paired import Ratio, mean_ratio
from benchmarks.reporting import print_ratio_target, print_table, print_target
from benchmarks.runtime.cells import GROUPS, SAME_COUNT_RIVALS, VARIANTS
from benchmarks.runtime.results import MOST_OVER_BEST_RIVAL, MOST_OVER_STOCK, Result, ratio_in_shared_rounds

Rival = Callable[[Result], str]
# The RNN's tensors are too small for today's PyTorch to start a region.
_WITHOUT_OPENMP = ("numpy", "rnn")


def _stock(_: Result) -> str:
    return "stock"


def _best_rival(result: Result) -> str:
    return result.fastest(SAME_COUNT_RIVALS)


def _best_of_all(result: Result) -> str:
    return result.fastest((*SAME_COUNT_RIVALS, "one-thread"))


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
        _print_means(chosen)
        if name == "teams":
            _print_team_targets(chosen)
        print()
    print("### Targets\n")
    _print_targets(results)


def _print_tables(results: Sequence[Result]) -> None:
    names = [name for name in VARIANTS if any(name in result.wall for result in results)]
    print_table(["cell", *names], ([result.cell, *(_times(result, name) for name in names)] for result in results))
    header = ["cell", "to stock", "to best rival", "to best of all", "rounds", "digest", "regions", "passed through"]
    print_table(header, map(_comparison, results))


def _times(result: Result, name: str) -> str:
    if name not in result.wall:
        return ""
    wall, cpu = (1000 * statistics.median(times[name]) for times in (result.wall, result.cpu))
    return f"{wall:.0f} / {cpu:.0f}{'*' if None in result.digests[name] else ''}"


def _comparison(result: Result) -> list[object]:
    rivals = (f"{result.ratio_to(rival(result))} {rival(result)}" for rival in (_best_rival, _best_of_all))
    counts = result.stats["regions"], result.stats["passed_through"]
    return [result.cell, result.ratio_to("stock"), *rivals, result.rounds, _digest_verdict(result), *counts]


def _print_targets(results: Sequence[Result]) -> None:
    unequal = [f"{one.cell} ({verdict})" for one in results if (verdict := _digest_verdict(one)) != "equal"]
    print_target("digests equal stock's", not unequal, "; ".join(unequal) or f"in {len(results)} cells")
    elsewhere = [
        str(one.cell)
        for one in results
        if one.stats["passed_through"] or not (one.stats["regions"] or one.cell.setup.workload in _WITHOUT_OPENMP)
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
        print(f"- against each cell's best of all, one thread included, geometric mean: {_mean(gnu, _best_of_all)}")


def _mean(results: Sequence[Result], rival: Rival) -> Ratio:
    return mean_ratio(one.ratio_to(rival(one)) for one in results)


def _print_means(results: Sequence[Result]) -> None:
    to_rival, to_all = _mean(results, _best_rival), _mean(results, _best_of_all)
    print(f"- geometric means: {to_rival} to the best rival, {to_all} to the best of all")


def _print_worst_cell(target: str, results: Sequence[Result], rival: Rival, limit: float) -> None:
    ratios = {str(one.cell): one.ratio_to(rival(one)) for one in results}
    worst = max(ratios, key=ratios.__getitem__)
    over = [ratio for ratio in ratios.values() if ratio.value > limit]
    note = f" in {worst}; {len(over)} of {len(ratios)} over, {sum(ratio.low > limit for ratio in over)} beyond noise"
    print_ratio_target(target, ratios[worst], at_most=limit, note=note)


def _print_team_targets(results: Sequence[Result]) -> None:
    for one in results:
        if one.cell.setup.workload == "copy" and "one-thread" in one.cpu:
            cost = ratio_in_shared_rounds(one.cpu["unspin"], one.cpu["one-thread"])
            print_ratio_target(f"{one.cell}: CPU seconds over one thread's", cost, at_most=1.5)
            limit = one.limit_against("stock")
            print_ratio_target(f"{one.cell}: wall time over stock's", one.ratio_to("stock"), at_most=limit)
