"""The part of a record that needs no running program: the machine, the budget and the variables."""

import datetime
import os
import platform
from collections.abc import Mapping

from unspin.record.model import CpuBudget, Machine, Record
from unspin.record.variables import threading_variables
from unspin.system.budget import Budget, read_budget
from unspin.system.files import SystemFiles
from unspin.version import __version__
from unspin.words import as_text


def machine_record(environ: Mapping[str, str] | None = None, root: str | None = None) -> Record:
    """A record of this machine, or with the budget of the /sys and /proc tree saved under `root`."""
    environ = os.environ if environ is None else environ
    return Record(
        unspin_version=__version__,
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        machine=Machine(
            system=platform.system(),
            release=platform.release(),
            architecture=platform.machine(),
            cpu_model=_cpu_model(SystemFiles(root)),
            hostname=as_text(platform.node()),
        ),
        budget=recorded_budget(read_budget(root, environ=environ)),
        variables=threading_variables(environ),
    )


def recorded_budget(budget: Budget) -> CpuBudget:
    return CpuBudget(
        threads=budget.threads,
        limited_by=budget.limited_by,
        reason=budget.reason,
        logical_cpus=budget.logical_cpus,
        physical_cores=budget.physical_cores,
        efficiency_cores=budget.efficiency_cores,
        online_cpus=budget.online_cpus,
        quota_cpus=budget.quota_cpus,
        slurm_cpus=budget.slurm_cpus and min(budget.slurm_cpus, 2**31),
        pids_max=budget.pids_limit and budget.pids_limit.maximum,
        process_limit=budget.process_limit and min(budget.process_limit, 2**31),
    )


def _cpu_model(files: SystemFiles) -> str:
    for line in (files.text("/proc/cpuinfo") or "").splitlines():
        name, _, value = line.partition(":")
        if name.strip() == "model name":
            return as_text(value.strip())
    return ""
