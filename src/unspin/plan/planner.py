"""Turns a budget, a config and the user's settings into a plan. Nothing here touches the system."""

import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unspin.plan import environment, placement
from unspin.plan.config import KEEP, OUR_RUNTIME, RIVAL_RUNTIMES, Config
from unspin.plan.environment import KEEP_OPENBLAS, NO_FOLDING
from unspin.plan.exactness import mkl_cap, shortfalls
from unspin.plan.variables import COUNT, is_count_variable, own_counts
from unspin.startup import handover
from unspin.system.budget import Budget
from unspin.system.topology import Cpus
from unspin.tables import OPENBLAS_SHORT_TIMEOUT, OPENBLAS_TIMEOUTS, RISKY_SETTINGS, WEAK_OPENMP_COUNTS

_TRUE_WORDS = ("true", "1", "yes", "on", "t", "y", ".true.")


class Options(NamedTuple):
    threads: int | None = None
    keep_threads: bool = False
    workers: int | None = None
    pin: bool = False
    config: Config | None = None
    keep_openblas: bool = False
    no_folding: bool = False


class Setting(NamedTuple):
    name: str
    value: str
    reason: str
    summary: str = ""  # its part of the launcher's one line
    changes_counts: bool = False
    is_exported: bool = True  # or else the library gives it, inside each process


class Runtime(NamedTuple):
    """The library to preload, or why there is none for this program."""

    path: str | None
    obstacle: str | None = None
    name: str = OUR_RUNTIME
    caveat: str | None = None  # why it may find nothing to do
    count_caveat: str | None = None  # says that the command takes no count from us
    for_children: str | None = None  # the library, where the program ignores it but starts one that does not
    relay: str | None = None  # hands another runtime, and the start-up folder, on to children

    @property
    def libraries(self) -> list[str]:
        return list(filter(None, (self.relay, self.path or self.for_children)))

    @property
    def sizes_pools(self) -> bool:
        """Whether each process will work out its own count, with no variable exported."""
        return bool(self.path) and self.name == OUR_RUNTIME


class Plan(NamedTuple):
    budget: Budget
    runtime: Runtime
    threads: int | None  # the count that pools start with, where unspin changes it
    threads_reason: str
    settings: tuple[Setting, ...]
    warnings: tuple[str, ...]
    config: Config | None = None  # where one is applied
    cpus: Cpus | None = None  # the affinity mask to start in, where the config narrows it
    startup: str | None = None  # goes first on each Python's path, for the pools and workers that only Python can reach
    cures_openblas: bool = False
    cap: str | None = None  # a pool that stops short of --threads on this machine
    some_keep_more: bool = False  # than `threads`: native/sizing/counts.c decides that in each process

    def apply(self, user_environ: Mapping[str, str]) -> dict[str, str]:
        """The environment to start the program in."""
        chosen = {setting.name: setting.value for setting in self.settings if setting.is_exported}
        planned = handover.with_plan(user_environ, chosen, self.runtime.libraries, self.startup)
        return handover.passed_on(planned) if self.runtime.for_children else planned


class _Count(NamedTuple):
    threads: int | None
    reason: str
    mode: str | None = None  # for UNSPIN_THREADS; None leaves each process to its own budget
    may_be_exceeded: bool = False  # by the pools whose extra threads are cheap or needed


def applicable_config(options: Options, budget: Budget) -> Config | None:
    return options.config if options.config and not options.config.mismatch(budget) else None


def wanted_runtime(config: Config | None, environ: Mapping[str, str]) -> str:
    return config.runtime if config and not _clashing_binding(config, environ) else OUR_RUNTIME


def _clashing_binding(config: Config, environ: Mapping[str, str]) -> str | None:
    """The variable, if any, with which the config's runtime would leave the program one core.

    libgomp still loads beside a preloaded runtime, and binds the first thread. That runtime then sees no other CPU.
    """
    if config.runtime not in RIVAL_RUNTIMES:
        return None
    from unspin.catalog import POOLS

    names = (variable.name for variable in POOLS["gnu-openmp"].variables if variable.role == "binding")
    binding = {name: value for name in names if (value := environ.get(name) or config.env.get(name))}
    return None if binding.get("OMP_PROC_BIND", "").strip().lower() == "false" else next(iter(binding), None)


def make_plan(
    options: Options, user_environ: Mapping[str, str], budget: Budget, runtime: Runtime, startup: str | None = None
) -> Plan:
    config = applicable_config(options, budget)
    saved = config or Config()
    cpus = None
    # Pools size themselves from the mask, so narrowing it would change counts.
    if saved.placement and not options.keep_threads:
        cpus = placement.cpus_for(saved.placement, budget, options.threads or saved.threads)
    count = _choose_count(options, saved, user_environ, budget, cpus)
    count = _yield_openmp(count, user_environ, runtime)
    settings = {setting.name: setting for setting in _count_settings(options, count, runtime)}
    settings |= {setting.name: setting for setting in _worker_settings(options)}
    settings |= {setting.name: setting for setting in _saved_settings(options, saved, user_environ)}
    if options.keep_openblas:
        settings[KEEP_OPENBLAS] = Setting(KEEP_OPENBLAS, "1", "OpenBLAS's code stays as it is")
    if options.no_folding or not (saved.folding or user_environ.get(NO_FOLDING)):
        settings[NO_FOLDING] = Setting(NO_FOLDING, "1", "each member of a team runs on its own thread", "no folding")
    cures = runtime.sizes_pools and not (
        options.keep_openblas or environment.is_switched_on(KEEP_OPENBLAS, user_environ)
    )
    settings |= {setting.name: setting for setting in _idle_settings({**user_environ, **settings}, runtime, cures)}
    warnings = (*_warnings(options, user_environ), *_config_warnings(options, user_environ, budget, runtime))
    if options.threads:
        warnings += tuple(shortfalls(options.threads, user_environ, budget, runtime.sizes_pools))
    return Plan(
        budget, runtime, count.threads, count.reason, tuple(settings.values()), warnings, config, cpus, startup, cures
    )._replace(cap=mkl_cap(options.threads, user_environ, budget), some_keep_more=count.may_be_exceeded)


def _choose_count(
    options: Options, saved: Config, environ: Mapping[str, str], budget: Budget, cpus: Cpus | None
) -> _Count:
    if options.keep_threads:
        return _Count(None, "--keep-threads", KEEP)
    if environ.get("OMP_NUM_THREADS"):
        # --threads still sizes the pools that ignore this variable.
        mode = str(options.threads) if options.threads else None
        return _Count(None, f"you set OMP_NUM_THREADS={environ['OMP_NUM_THREADS']}", mode)
    if options.threads:
        return _Count(options.threads, "--threads", str(options.threads))
    if mode := COUNT._replace(words=(KEEP,)).normalise(environ.get(environment.THREADS, "")):
        return _Count(None if mode == KEEP else int(mode), f"you set {environment.THREADS}={mode}")
    if saved.keep_threads and not (options.workers or options.pin):
        return _Count(None, saved.source, KEEP)
    if saved.threads and not options.workers:
        return _Count(saved.threads, saved.source, str(saved.threads))
    if cpus and saved.placement == "siblings":
        return _Count(len(cpus), saved.source, str(len(cpus)))
    threads, reason = budget.threads, budget.reason
    if cpus and (cores := placement.cores_among(cpus, budget)) < threads:
        threads, reason = cores, f"the cores of placement {saved.placement}"
    may_be_exceeded = not options.workers and (threads == 1 or budget.limited_by == "quota")
    if (tasks := budget.task_limit) and tasks.threads < threads:
        threads, reason, may_be_exceeded = tasks.threads, tasks.reason, False
    if (space := budget.address_limit) and space.threads < threads:
        threads, reason, may_be_exceeded = space.threads, space.reason, False
    if threads < (len(cpus) if cpus else budget.logical_cpus or 0):
        return _Count(threads, reason, may_be_exceeded=may_be_exceeded)
    return _Count(None, f"the default already fits the budget, {reason}")


def _yield_openmp(count: _Count, environ: Mapping[str, str], runtime: Runtime) -> _Count:
    """A mere default is given up where it would beat a setting of the user's."""
    theirs = next(filter(environ.get, WEAK_OPENMP_COUNTS), None)
    if not theirs or not count.threads or count.mode or environ.get(environment.THREADS):
        return count
    if runtime.sizes_pools:
        return count._replace(reason=f"{count.reason}; not in an OpenMP runtime that reads your {theirs}")
    return _Count(None, f"you set {theirs}={environ[theirs]}")


def _count_settings(options: Options, count: _Count, runtime: Runtime) -> Iterator[Setting]:
    if count.mode:
        purpose = "no process changes a count" if count.mode == KEEP else "the default count of every process"
        yield Setting(environment.THREADS, count.mode, purpose)
    # Exporting OMP_NUM_THREADS would pass for the user's choice, so the library sets it inside each process.
    if count.threads and not runtime.sizes_pools:
        reason = f"{count.reason}; without unspin's library only this can size pools"
        # A team whose members wait for each other would never end on one thread.
        yield Setting("OMP_NUM_THREADS", str(max(count.threads, 2 if count.may_be_exceeded else 1)), reason)


def _worker_settings(options: Options) -> Iterator[Setting]:
    if options.workers:
        summary = f"CPUs shared between {options.workers} worker{'s' if options.workers != 1 else ''}"
        reason = "each worker's pools start with its share"
        yield Setting(environment.WORKERS, str(options.workers), reason, summary, changes_counts=True)
    if options.pin:
        reason = "each worker gets its own cores, within one NUMA node"
        yield Setting(environment.PIN, "1", reason, "workers pinned", changes_counts=True)


def _saved_settings(options: Options, saved: Config, environ: Mapping[str, str]) -> Iterator[Setting]:
    # A pool's own variable beats these, so a saved one would override the user.
    counts_chosen = options.keep_threads or options.threads or options.workers or environ.get("OMP_NUM_THREADS")
    for name, value in saved.env.items():
        if not environ.get(name) and not (counts_chosen and is_count_variable(name)):
            yield Setting(name, value, f"from {saved.source}", f"{name}={value}", is_count_variable(name))


def _idle_settings(chosen: Mapping[str, object], runtime: Runtime, cures_openblas: bool) -> Iterator[Setting]:
    # On Windows, OpenBLAS's idle threads wait on an event, and never read this.
    if sys.platform != "win32" and not chosen.keys() & OPENBLAS_TIMEOUTS:
        reason = "OpenBLAS's idle threads sleep after microseconds, not after 0.1 s"
        reason, summary = (
            (f"{reason}, in a copy that cannot be cured", "") if cures_openblas else (reason, "short OpenBLAS spin")
        )
        yield Setting(
            OPENBLAS_TIMEOUTS[0], OPENBLAS_SHORT_TIMEOUT, reason, summary, is_exported=not runtime.sizes_pools
        )


def _warnings(options: Options, environ: Mapping[str, str]) -> Iterator[str]:
    for name, risk in RISKY_SETTINGS.items():
        if environ.get(name, "").strip().lower() in _TRUE_WORDS:
            yield f"{name}={environ[name].strip()} {risk}; it is your setting, so it stays"
    if options.threads:
        for name, threads in own_counts(environ):
            if threads != options.threads:
                yield f"{name}={environ[name]} is your setting and wins over --threads {options.threads}"
    elif options.workers and environ.get("OMP_NUM_THREADS"):
        yield f"OMP_NUM_THREADS={environ['OMP_NUM_THREADS']} is your setting and wins over each worker's share"


def _config_warnings(options: Options, environ: Mapping[str, str], budget: Budget, runtime: Runtime) -> Iterator[str]:
    if (config := options.config) is None:
        return
    if mismatch := config.mismatch(budget):
        yield f"{config.source} is not applied: {mismatch}; run `unspin tune --save` here, or delete its [tuned_for]"
        return
    if runtime.name != config.runtime:
        clash = _clashing_binding(config, environ)
        reason = f"can be left with one core where {clash} is set" if clash else "is not installed here"
        yield f'{config.source} asks for the "{config.runtime}" runtime, which {reason}; using unspin\'s'
    wanted = {**({"OMP_NUM_THREADS": str(config.threads)} if config.threads else {}), **config.env}
    for name, value in wanted.items():
        if environ.get(name) and environ[name].strip().lower() != value.lower():
            yield f"{name}={environ[name]} is your setting and wins over {value} in {config.source}"
