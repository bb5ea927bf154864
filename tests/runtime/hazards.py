"""The cases of programs/folded, and the check that one meets its hazard in a folded team and ends as on stock."""

import re
import signal

from tests.runtime.harness import (
    CPUS,
    ONE_CPU,
    PROGRAMS,
    assert_same_outcome,
    assert_served,
    at_random,
    on_ours,
    on_stock,
)

TEAM = {"OMP_NUM_THREADS": 4, "OTHER_CPU": CPUS[-1]}
EXPECTING_GUESTS = TEAM | {"EXPECT_GUESTS": 1}
# A team that outnumbers its CPUs folds with no setting.
MODES = {"by itself": (ONE_CPU, {}), "at random": ((), at_random())}
EXIT_STATUSES = {
    "guest_exits": 7,
    "terminated": -signal.SIGTERM,
    "aborted": -signal.SIGABRT,
    "broken_pipe": -signal.SIGPIPE,
    "fault": -signal.SIGSEGV,
}
NO_CORE_FILE = ("prlimit", "--core=0")


def cases_of(*names, without=()):
    """Pairs of a program and one of its cases."""
    return [
        (f"folded/{name}", case)
        for name in names
        for case in re.findall(r"CASE\((\w+)\)", (PROGRAMS / "folded" / name).read_text())
        if case not in without
    ]


def check_case(*command, mode):
    """The command's last word names the case. Returns our counters."""
    prefix, env = MODES[mode]
    command = (*NO_CORE_FILE, *prefix, *command)
    expected = on_stock(*command, env=TEAM, check=False)
    assert (expected.returncode, expected.stderr) == (EXIT_STATUSES.get(command[-1], 0), "")
    result, stats = on_ours(*command, env=EXPECTING_GUESTS | env, check=False)
    assert_same_outcome(result, expected)
    assert_served(stats)
    assert stats["regions_folded"] > 0
    return stats
