from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared.openmp_copies import openmp_copies
from unspin.rules._shared.rule import Finding, Rule
from unspin.rules._shared.settings_seen import settings_seen

NAME = "KMP_DUPLICATE_LIB_OK"
# What scikit-learn and threadpoolctl put in the environment as they are imported.
LIBRARY_VALUE = "True"
_TRUE_WORDS = ("true", "1", "yes", "on", "t", "y", ".true.")


def check(record: Record) -> Iterator[Finding]:
    clash = any(copies.clashing for copies in openmp_copies(record))
    chosen = next((seen for seen in settings_seen(record) if _is_on(seen.variables.get(NAME))), None)
    if chosen is None:
        return
    evidence = [chosen.describe(NAME)]
    inherited = record.kind == "pid" and chosen.variables[NAME] == LIBRARY_VALUE
    if inherited:
        evidence.append("A parent process that imported scikit-learn or threadpoolctl also sets this value.")
    if clash:
        summary = f"{NAME} hides a real clash of OpenMP runtimes, so the program may crash or give wrong results."
    else:
        summary = f"{NAME} turns off a safety check, and no clash of OpenMP runtimes was found that calls for it."
    unset = f"set {NAME}=" if record.machine.system.lower().startswith("win") else f"unset {NAME}"
    yield Finding(
        rule=RULE.name,
        severity="error" if clash else "info" if inherited else "warning",
        summary=summary,
        evidence=tuple(evidence),
        fix=f"# Remove the setting made {chosen.places[NAME]}" if NAME in chosen.places else unset,
    )


def _is_on(value: str | None) -> bool:
    return (value or "").strip().lower() in _TRUE_WORDS


RULE = Rule(
    name="duplicate-lib-ok",
    title="The check for duplicate runtimes is off",
    what="You or your program turned on `KMP_DUPLICATE_LIB_OK`. It is an error if two clashing runtimes are present. "
    "scikit-learn and threadpoolctl set it too, which is not counted as a fault.",
    why="The variable only silences `OMP: Error #15`. Both runtimes stay loaded, and can later crash, hang or give "
    "wrong results.",
    fix="Unset it. If the error comes back, apply the fix for `duplicate-openmp`.",
    source="kmp_runtime.cpp in LLVM",
    check=check,
)
