"""Waiting and folding follow a mask and a quota that change under a running program."""

import os
import subprocess
from pathlib import Path

from tests.runtime.harness import CPUS, PROGRAMS, needs_two_cpus
from tests.support.cgroups import cpu_quota
from tests.support.compiling import build

NATIVE = Path(__file__).parents[2] / "native"


def resize(members_file, cpus):
    (limit,) = (path for name in ("cpu.max", "cpu.cfs_quota_us") if (path := members_file.with_name(name)).exists())
    limit.write_text(str(int(cpus * 100_000)))


@needs_two_cpus
def test_a_resize_a_move_and_a_new_mask_are_seen(tmp_path):
    sources = [NATIVE / f"base/{name}.c" for name in ("capacity", "cgroup", "system")]
    flags = ("-D_GNU_SOURCE", f"-I{NATIVE}", *sources)
    program = build(PROGRAMS / "watch_capacity.c", tmp_path / "watch", *flags, openmp=False)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with cpu_quota(0.5) as first, cpu_quota(0.25) as second, subprocess.Popen([*first, program], **pipes) as watcher:

        def sees(cpus, quota):
            print(cpus, quota, file=watcher.stdin, flush=True)
            return watcher.stdout.readline() == f"{cpus} {quota}\n"

        assert sees(len(CPUS), 0.5)
        resize(Path(first[-1]), 1.5)
        assert sees(len(CPUS), 1.5)
        Path(second[-1]).write_text(str(watcher.pid))
        assert sees(len(CPUS), 0.25)
        os.sched_setaffinity(watcher.pid, CPUS[:1])
        assert sees(1, 0.25)
