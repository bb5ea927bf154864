"""`unspin run --stats`: stays as the program's parent, and reports the counters that its whole tree shares."""

import json
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from unspin.errors import UnspinError
from unspin.launch.counters import Counts, read_counts, shared_counters
from unspin.plan.environment import STATS
from unspin.system.supervisor import Supervisor
from unspin.system.writing import check_writable, save_file


def run_with_stats(
    program: str, command: Sequence[str], environ: Mapping[str, str], path: str, say: Callable[[str], None], quiet: bool
) -> NoReturn:
    if sys.platform != "linux":
        raise UnspinError("--stats counts the native runtime's work, and that exists only for Linux")
    check_writable(path)
    with shared_counters() as (address, memory):
        code = Supervisor(program, command, {**environ, STATS: address}, relays_signals=True).wait()
        counts = read_counts(memory)
    try:
        save_file(path, json.dumps(counts.to_dict(), indent=2).encode() + b"\n")
    except UnspinError as error:
        say(str(error))
        _exit_like(code or error.exit_code)  # the program's own failure matters more
    if not quiet:
        say(_summary(counts))
    _exit_like(code)


def _summary(counts: Counts) -> str:
    ran = f"ran {counts.regions} regions" if counts.regions else "ran no region"
    ran += f" ({counts.regions_folded} folded)" if counts.regions_folded else ""
    why = "; ".join(counts.pass_through_causes or counts.pass_through_reasons)
    passed = f"{counts.passed_through} passed through" + (f" ({why})" if why else "")
    openmp = f"our runtime {ran}, {passed}; threads created: {counts.threads_created}"
    return "; ".join([openmp, *(cure.describe(os.path.basename(cure.library)) for cure in counts.openblas)])


def _exit_like(code: int) -> NoReturn:
    if code < 0:
        import resource

        # Die of the same signal, without a core file that would replace the program's.
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        except (OSError, ValueError):  # a seccomp filter refuses
            sys.exit(128 - code)
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        os.kill(os.getpid(), -code)
    sys.exit(code if code >= 0 else 128 - code)
