"""Turns a budget and the user's settings into a plan. Nothing here touches the system."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from unspin.machine.budget import Budget
from unspin.plan import environment

MAX_THREADS = 4096
# 2^16 cycles instead of 2^28. Lower values slow NumPy on its own.
OPENBLAS_IDLE_EXPONENT = "16"
# Milliseconds that LLVM's and Intel's workers spin when idle, instead of 200.
KMP_IDLE_MILLISECONDS = "1"

_TRUE_WORDS = ("true", "1", "yes", "on", "t", "y", ".true.")
_RISKY_SETTINGS = {
    "OMP_DYNAMIC": "lets teams shrink, and libraries that count on the whole team then skip work",
    "KMP_DUPLICATE_LIB_OK": "hides a clash of OpenMP runtimes that can crash or give wrong results",
}


class Options(NamedTuple):
    threads: int | None = None
    keep_threads: bool = False


class Setting(NamedTuple):
    name: str
    value: str
    reason: str
    summary: str = ""  # its part of the launcher's one line


class Runtime(NamedTuple):
    """The library to preload, or why there is none for this program."""

    path: str | None
    obstacle: str | None = None


class Plan(NamedTuple):
    budget: Budget
    runtime: Runtime
    threads: int | None  # the count that pools start with, where unspin changes it
    threads_reason: str
    settings: tuple[Setting, ...]
    warnings: tuple[str, ...]

    def apply(self, user_environ: Mapping[str, str]) -> dict[str, str]:
        """The environment to start the program in."""
        chosen = {setting.name: setting.value for setting in self.settings}
        result = {**user_environ, **chosen}
        if chosen:
            result[environment.EXPORTED] = environment.describe_choices(chosen)
        if self.runtime.path:
            # Last, because sanitizers insist on being first, and a runtime that the user preloaded wins.
            result["LD_PRELOAD"] = ":".join([*environment.preloads(user_environ), self.runtime.path])
        return result


def make_plan(options: Options, user_environ: Mapping[str, str], budget: Budget, runtime: Runtime) -> Plan:
    threads, reason = _choose_threads(options, user_environ, budget)
    settings = [*_count_settings(options, threads, reason, runtime), *_idle_settings(user_environ)]
    return Plan(budget, runtime, threads, reason, tuple(settings), tuple(_warnings(options, user_environ)))


def _choose_threads(options: Options, environ: Mapping[str, str], budget: Budget) -> tuple[int | None, str]:
    if options.keep_threads:
        return None, "--keep-threads"
    if environ.get("OMP_NUM_THREADS"):
        return None, f"you set OMP_NUM_THREADS={environ['OMP_NUM_THREADS']}"
    if options.threads:
        return options.threads, "--threads"
    if budget.logical_cpus and budget.threads < budget.logical_cpus:
        return budget.threads, budget.reason
    return None, f"the default already fits the budget, {budget.reason}"


def _count_settings(options: Options, threads: int | None, reason: str, runtime: Runtime) -> Iterator[Setting]:
    # Exporting OMP_NUM_THREADS would pass for the user's choice, so the library sets it inside each process.
    if not runtime.path:
        if threads:
            yield Setting("OMP_NUM_THREADS", str(threads), f"{reason}; without the library only this can size pools")
    elif options.keep_threads:
        yield Setting(environment.THREADS, "keep", "no process changes a count")
    elif options.threads:
        yield Setting(environment.THREADS, str(options.threads), "the default count of every process")


def _idle_settings(environ: Mapping[str, str]) -> Iterator[Setting]:
    if not environ.keys() & {"OPENBLAS_THREAD_TIMEOUT", "GOTO_THREAD_TIMEOUT"}:
        reason = "OpenBLAS's idle threads sleep after microseconds, not after 0.1 s"
        yield Setting("OPENBLAS_THREAD_TIMEOUT", OPENBLAS_IDLE_EXPONENT, reason, "short OpenBLAS spin")
    # A block time would override the policy that the user chose.
    if not environ.keys() & {"KMP_BLOCKTIME", "KMP_LIBRARY", "OMP_WAIT_POLICY"}:
        reason = "code on LLVM's or Intel's OpenMP keeps that runtime, whose idle threads would spin for 200 ms"
        yield Setting("KMP_BLOCKTIME", KMP_IDLE_MILLISECONDS, reason, "short LLVM/Intel OpenMP spin")


def _warnings(options: Options, environ: Mapping[str, str]) -> Iterator[str]:
    for name, risk in _RISKY_SETTINGS.items():
        if environ.get(name, "").strip().lower() in _TRUE_WORDS:
            yield f"{name}={environ[name].strip()} {risk}; it is your setting, so it stays"
    own_count = environ.get("OMP_NUM_THREADS")
    if options.threads and own_count and own_count != str(options.threads):
        yield f"OMP_NUM_THREADS={own_count} is your setting and wins over --threads {options.threads}"
