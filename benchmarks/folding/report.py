"""The tables, and the verdict on each target."""

from collections.abc import Sequence

from benchmarks import counters, crowded
from benchmarks.folding.cells import CELLS, GROUPS
from benchmarks.folding.measure import Result
from benchmarks.neighbours import OUR_SESSION
from benchmarks.paired import Ratio, mean_ratio
from benchmarks.reporting import print_ratio_target, print_table, print_target, print_worst_target
from benchmarks.workloads import WITHOUT_OPENMP


def print_report(results: Sequence[Result], baseline: str) -> None:
    print("Median milliseconds. A * marks a variant with runs that were cut short and projected.")
    print("Ratios are unspin's wall time over the other's, paired by round, with 95% intervals.")
    print(f"The counts are those of --stats, over the cell's timed runs. The baseline is {baseline}.\n")
    groups = {name: [one for one in results if one.cell.group == name] for name in GROUPS}
    for name, chosen in groups.items():
        if chosen:
            print(f"### {name}\n")
            rivals = [title for rival in GROUPS[name].rivals for title in (f"{rival} ms", f"to {rival}")]
            print_table(["cell", "unspin ms", *rivals, "rounds", "bits", *counters.COLUMNS], map(_row, chosen))
    print(f"### Targets, over {len(results)} of the {len(CELLS)} cells\n")
    _print_crowded(groups["crowded"])
    _print_worst("alone", groups["alone"])
    _print_teams(groups["teams"])
    if changing := groups["changing"]:
        print(f"- changing load, over the better of one thread and stock, geometric mean: {_mean(changing)}")
    unequal = [f"{one.cell} ({_bits(one)})" for one in results if _bits(one) != "equal"]
    print_target("stock's bits at the same team size", not unequal, "; ".join(unequal) or f"in {len(results)} cells")
    faults = [f"{one.cell} ({fault})" for one in results if (fault := _fault(one))]
    print_target("our runtime ran every region, in whole teams", not faults, "; ".join(faults) or "none passed through")


def _row(result: Result) -> list[object]:
    cell, race = result.cell, result.race
    rivals = [figure for rival in cell.rivals for figure in (race.milliseconds(rival), result.ratio(rival))]
    rounds = len(race.wall[cell.ours])
    return [cell, race.milliseconds(cell.ours), *rivals, rounds, _bits(result), *counters.columns(result.counts)]


def _bits(result: Result) -> str:
    if not result.digests:
        return "unchecked"
    if result.digests <= result.stock_digests:
        return "equal"
    return "stock varies" if len(result.stock_digests) > 1 else "DIFFERENT"


def _fault(result: Result) -> str | None:
    counts, team = result.lifetime_counts, result.cell.team
    if passed := counts["passed_through"] or result.counts["passed_through"]:
        return f"{passed} passed through"
    if not result.counts["regions"] and result.cell.setup.workload not in WITHOUT_OPENMP:
        return "no region"
    if team and counts["threads_created"] < team - 1:
        return f"only {counts['threads_created']} workers"
    return None


def _mean(results: Sequence[Result]) -> Ratio:
    return mean_ratio(one.ratio() for one in results)


def _print_crowded(results: Sequence[Result]) -> None:
    crowded.print_targets([one.race for one in results])
    to_one = {one.cell: one.ratio("one thread") for one in results if one.cell.place == OUR_SESSION}
    for load, title in crowded.LOADS.items():
        if chosen := [ratio for cell, ratio in to_one.items() if cell.load == load]:
            print_ratio_target(f"{title} in our session, over one thread, geometric mean", mean_ratio(chosen), 1.08)
    if to_one:
        print_worst_target("crowded in our session, worst cell over one thread", to_one, 1.25)


def _print_worst(group: str, results: Sequence[Result]) -> None:
    rivals, limit = GROUPS[group]
    for rival in rivals if results else ():
        ratios = {one.cell: one.ratio(rival) for one in results}
        print_worst_target(f"{group}, worst cell over {rival}", ratios, limit)
        print(f"- {group}, over {rival}, geometric mean: {mean_ratio(ratios.values())}")


def _print_teams(results: Sequence[Result]) -> None:
    for load, title, limit in (("alone", "large teams", 1.3), ("quota", "the host's count under a quota", 2)):
        if chosen := [one for one in results if one.cell.load == load]:
            teams = dict.fromkeys(one.cell.ours for one in chosen)
            means = {team: _mean([one for one in chosen if one.cell.ours == team]) for team in teams}
            note = "".join(f"; {team} {mean.value:.2f}" for team, mean in means.items())
            print_ratio_target(f"{title}, over the best count, geometric mean", _mean(chosen), limit, note=note)
