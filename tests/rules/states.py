"""What a watch has to have seen before a rule can speak.

Samples miss a program that ends while the doctor has no CPU, and show a thread's wait for a CPU only once it is over.
So such a program works `ENDLESS`ly, and one of these is the `until` that ends it.
"""

import os
import signal

from tests.observe.support import BUDGET
from unspin.rules._shared.measures import BRIEF_SECONDS, is_pool, is_unknown_pool

ENDLESS = 10**9
# The `busy` habit and the forked children end well at this signal.
ENOUGH = signal.SIGUSR1
LONG = 1.5 * BRIEF_SECONDS


def pool_that(condition):
    """Gives the process that has such a pool."""

    def until(tree):
        for watched in tree.live.values():
            uses = (account.use for account in watched.ledger.accounts.values())
            if any(condition(use) for use in uses if is_pool(use) or is_unknown_pool(use)):
                return watched
        return None

    return until


has_computed = pool_that(lambda use: use.cpu_seconds >= 0.12)


def counters(watched):
    """What the observer had counted in each library at the last sample."""
    return list(watched._libraries.values()) if watched and watched.process.observed else []


def has_spun_in_a_crowd(tree):
    """Two threads that happen to get their CPUs in step hardly spin."""
    root = tree.live.get(tree.root)
    spins = [(each.caller_spin_ns / 1e9, each.worker_spin_ns / 1e9) for each in counters(root)]
    cpu, wait = root.ledger.total() if root else (0, 0)
    return wait >= cpu / 3 and any(all(spin) and sum(spin) >= max(BRIEF_SECONDS, cpu / 4) for spin in spins)


def timeline(tree):
    """The length of each sample, the CPUs that were wanted in it, and the processes whose pools worked."""
    start = 0
    for sample in tree._timeline.samples():
        yield sample.time - start, sum(sample.cpus.values()) + sample.waiting, sample.pooled_processes
        start = sample.time


def crowd(tree):
    """The processes whose pools have long wanted more CPUs than there are."""
    crowded = sum(seconds for seconds, wanted, pools in timeline(tree) if pools >= 2 and wanted >= 1.3 * BUDGET.threads)
    workers = [
        watched
        for watched in tree.live.values()
        if any(is_pool(each.use) and each.use.active_seconds >= LONG for each in watched.ledger.accounts.values())
    ]
    return workers if len(workers) > 1 and crowded >= max(LONG, tree.now() / 5) else []


def full_machine(tree):
    """The `busy` habits, once they have kept the CPUs wanted for most of a long run."""
    is_full = [wanted >= 0.75 * BUDGET.threads for _, wanted, _ in timeline(tree)]
    workers = [each for each in tree.live.values() if each.process.name == "habits" and each.ledger.total().cpu >= 0.4]
    return workers if tree.now() >= 2 * LONG and sum(is_full) > len(is_full) / 2 else []


def ending_all(count, state):
    """Once `state` gives so many processes, tells all but one that it is enough, and leaves that one to `send`."""

    def until(tree):
        if len(workers := state(tree)) < count:
            return None
        for worker in workers[1:]:
            os.kill(worker.pid, ENOUGH)
        return workers[0]

    return {"until": until, "send": ENOUGH}


def _lone_child(tree):
    for watched in tree.live.values():
        least = max(BRIEF_SECONDS, watched.process.alone_seconds / 2)
        if any(library.alone_seconds >= least for library in watched.lone_work._libraries or ()):
            return watched
    return None


SERIAL = {"until": _lone_child, "send": ENOUGH}

# A worker that is on its way to sleep may hold a lock, which no child could then take.
BEFORE_FORK = f"""
import os, pathlib, signal, threading, time
signal.signal({ENOUGH:d}, lambda *_: os._exit(0))
def is_awake(task):
    try:
        return (task / "stat").read_text().rpartition(")")[2].split()[0] != "S"
    except OSError:
        return False
while any(is_awake(task) for task in pathlib.Path("/proc/self/task").iterdir() if int(task.name) != os.getpid()):
    time.sleep(0.005)
"""
