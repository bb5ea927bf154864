import ntpath
import shlex
from collections.abc import Iterator, Sequence

from unspin.record.environment import Runtime
from unspin.record.model import Process, Record
from unspin.rules._shared import cures
from unspin.rules._shared.openmp_copies import Copies, describe, openmp_copies
from unspin.rules._shared.rule import Finding, Rule

_BACKUP = ".unspin-backup"
_SYSTEM_FOLDERS = ("/usr/lib", "/lib", "/opt/homebrew/", "/opt/local/")


def check(record: Record) -> Iterator[Finding]:
    sets = list(openmp_copies(record))
    for copies in sets:
        if copies.clashing:
            yield _fatal(record, copies)
    if sets and not any(copies.clashing for copies in sets):
        yield _harmless(record, max(sets, key=lambda copies: len(copies.runtimes)))


def _fatal(record: Record, copies: Copies) -> Finding:
    state = "are loaded in one process, which" if copies.pids else "are installed, and a program that uses two of them"
    evidence = [describe(runtime, record.environment) for runtime in copies.clashing]
    if record.run and record.run.signal in ("SIGABRT", "SIGSEGV"):
        evidence.append(f"The program died of {record.run.signal}.")
    return Finding(
        rule=RULE.name,
        severity="error",
        summary=f"{len(copies.clashing)} copies of LLVM's or Intel's OpenMP {state} can abort (OMP: Error #15), "
        "crash or hang.",
        evidence=tuple(evidence),
        fix=repair(copies.clashing),
        pids=copies.pids,
    )


def _harmless(record: Record, copies: Copies) -> Finding:
    note = "" if copies.pids else ", counting files of one name once"
    processes: list[Process | None] = [process for process in record.processes if process.pid in copies.pids]
    shared = all(
        runtime.system == "linux" and cures.serves(record, process, runtime.pool)
        for runtime in copies.runtimes
        for process in processes or [None]
    )
    return Finding(
        rule=RULE.name,
        severity="info",
        summary=f"{len(copies.runtimes)} OpenMP runtimes are {'loaded' if copies.pids else 'installed'}{note}. "
        "They do not refuse each other, but each keeps a pool of its own.",
        evidence=tuple(describe(runtime, record.environment) for runtime in copies.runtimes),
        cured_by_run=shared,
        pids=copies.pids,
    )


def repair(runtimes: Sequence[Runtime]) -> str:
    """Commands that leave one copy and point the others at it, followed by those that undo this, as comments."""
    kept, *others = sorted(runtimes, key=_preference)
    steps = [_replace(runtime, kept) for runtime in others if not _belongs_to_system(runtime)]
    if not steps:
        return "# These copies belong to the system: link all of the program's libraries against one of them."
    comment = "rem" if kept.system == "windows" else "#"
    return "\n".join(
        [
            f"{comment} Keep one copy and point the others at it{' (in cmd.exe)' if comment == 'rem' else ''}:",
            *(step for step, _ in steps),
            f"{comment} To undo:",
            *(f"{comment} {undo}" for _, undo in steps),
        ]
    )


def _belongs_to_system(runtime: Runtime) -> bool:
    return runtime.external or (runtime.path.startswith(_SYSTEM_FOLDERS) and "-packages/" not in runtime.path)


def _preference(runtime: Runtime) -> tuple[bool, ...]:
    """Keep what cannot be changed, then what a whole environment shares, then what MKL or PyTorch was built with."""
    name, manager = (runtime.package.name, runtime.package.manager) if runtime.package else ("", "")
    return not _belongs_to_system(runtime), manager != "conda", runtime.pool != "intel-openmp", name != "torch"


def _replace(runtime: Runtime, kept: Runtime) -> tuple[str, str]:
    if not (runtime.path + kept.path).isprintable():
        return ": a path holds control characters, so link it by hand", "(nothing)"
    if runtime.system != "windows":
        path, backup, target = map(shlex.quote, (runtime.path, runtime.path + _BACKUP, kept.path))
        return (
            f"test -f {target} -a ! -e {backup} && mv {path} {backup} && ln -s {target} {path}",
            f"mv {backup} {path}",
        )
    path, name = ntpath.normpath(runtime.path), ntpath.basename(runtime.path)
    step = f'ren "{path}" "{name}{_BACKUP}"'
    # Every package searches conda's folder, so there the link, which needs developer mode, can be left out.
    if not (kept.package and kept.package.manager == "conda" and kept.loader_name == runtime.loader_name):
        step += f' && mklink "{path}" "{ntpath.normpath(kept.path)}"'
    return step, f'move /y "{path}{_BACKUP}" "{path}"'


RULE = Rule(
    name="duplicate-openmp",
    title="More than one OpenMP runtime",
    what="Several OpenMP runtimes are loaded or installed together. Two copies of LLVM's or Intel's are an error. "
    "Other mixes work, but each runtime keeps its own threads.",
    why="LLVM's and Intel's runtimes share their code. The second copy to start finds the first, and aborts with `OMP: "
    "Error #15`.",
    fix="Keep one copy. The finding gives commands that do this, and that undo it. Reinstalling a package brings its "
    "copy back, so the lasting fix is to install everything from conda-forge.",
    source="threadpoolctl's multiple_openmp.md; kmp_runtime.cpp in LLVM; "
    "https://github.com/pytorch/pytorch/issues/191933",
    check=check,
    accounts_for=("crash", "hang"),
)
