"""The live view of `unspin top`."""

import contextlib
import sys
import time
from collections.abc import Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live

from unspin.diagnosis.tree_status import TreeStatus, status_of_tree
from unspin.launch.readings import Metrics
from unspin.launch.tally import Tally
from unspin.observe.attach import attach
from unspin.observe.process import WatchedProcess
from unspin.observe.tree import WatchedTree
from unspin.record.model import pool_title
from unspin.report.document import Block, Note, Table, Verdict
from unspin.report.result import Screen
from unspin.report.terminal import as_string, layout

_HEADER = ("PID", "process", "pool", "library", "threads", "CPU %", "waiting %", "new threads")
_MAX_PROCESSES = 40


def show(pid: int, interval: float, count: int | None) -> None:
    tree = attach(pid)
    with contextlib.suppress(KeyboardInterrupt):
        if sys.stdout.isatty():
            console = Console(markup=False, emoji=False, highlight=False)
            with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
                for frame in _frames(tree, interval, count):
                    live.update(frame, refresh=True)
        else:
            for frame in _frames(tree, interval, count or 1):
                print(as_string([frame], Screen()), flush=True)
    if pid not in tree.live:
        print(f"Process {pid} has ended.")


def _frames(tree: WatchedTree, interval: float, count: int | None) -> Iterator[RenderableType]:
    shown, tally = 0, Tally()
    before, started = status_of_tree(tree.root, tree.live, tally).whole, time.monotonic()
    while shown != count:
        time.sleep(interval)
        tree.sample()
        if not tree.live:
            return
        shown += 1
        status, now = status_of_tree(tree.root, tree.live, tally), time.monotonic()
        yield _frame(tree, _counters(status, before, now - started))
        before, started = status.whole, now


def _counters(status: TreeStatus, before: Metrics, seconds: float) -> list[Block]:
    def rate(name: str) -> float:
        return float(getattr(status.whole, name) - getattr(before, name)) / seconds

    regions = f"{rate('regions'):,.0f} regions, {rate('regions_folded'):,.0f} folded"
    cpus = f"{rate('work_seconds'):.2f} s of work, {rate('spin_seconds'):.2f} s spinning"
    lately = f"{regions}, {rate('passed_through'):,.0f} passed through; {cpus}"
    return [*status.summary(("Each second now", lately)), *map(Note, status.warnings)]


def _frame(tree: WatchedTree, counters: list[Block]) -> RenderableType:
    processes = sorted(tree.live.values(), key=lambda watched: -sum(_rates(watched)))
    used, waiting = (sum(rates) for rates in zip(*map(_rates, processes), strict=True))
    threads = sum(len(watched.ledger.live) for watched in processes)
    root = tree.live.get(tree.root, processes[0])
    budget = f" of {root.budget.threads} ({root.budget.reason})" if root.budget else ""
    lines = [
        Verdict(f"Processes: {len(processes):,}   Threads: {threads:,}   CPUs in use: {used:.1f}{budget}"),
        Verdict(f"Threads waiting for a CPU: {waiting:.1f}", "warning" if waiting >= 0.5 else ""),
    ]
    if throttled := max(watched.process.throttled_seconds for watched in processes):
        lines.append(Verdict(f"Held back by the quota since watching began: {throttled:.1f} s", "warning"))
    rows = [row for watched in processes[:_MAX_PROCESSES] for row in _rows(watched)]
    notes = sorted({note for watched in processes for note in watched.notes})
    if len(processes) > _MAX_PROCESSES:
        notes.append(f"{len(processes) - _MAX_PROCESSES:,} quieter processes are not shown.")
    table = Table("pools", "Pools", _HEADER, rows, numeric=(0, 4, 5, 6, 7))
    return Group(*layout([*lines, *counters, table, *map(Note, notes)], verbose=True))


def _rates(watched: WatchedProcess) -> tuple[float, float]:
    accounts = watched.ledger.accounts.values()
    return sum(account.rate.cpu for account in accounts), sum(account.rate.wait for account in accounts)


def _rows(watched: WatchedProcess) -> Iterator[tuple[str, ...]]:
    name = (str(watched.pid), watched.process.name)
    for account in watched.ledger.accounts.values():
        if account.threads or account.rate.cpu:
            use, rate = account.use, account.rate
            figures = (str(account.threads), f"{rate.cpu * 100:.0f}", f"{rate.wait * 100:.0f}", str(use.created or ""))
            yield (*name, pool_title(use.pool), use.library, *figures)
            name = ("", "")
