"""When code that is linked to LLVM's or Intel's OpenMP keeps that runtime. native/kmp/runtime.c has the same rule."""

from collections.abc import Mapping

_FOLLOWED = ("BLOCKTIME", "LIBRARY", "STACKSIZE", "DUPLICATE_LIB_OK", "WARNINGS", "SETTINGS", "VERSION", "INIT_AT_FORK")
_UNSUPPORTED = (
    "OMP_PLACES",
    "GOMP_CPU_AFFINITY",
    "OMP_THREAD_LIMIT",
    "OMP_CANCELLATION",
    "OMP_DISPLAY_AFFINITY",
    "INTEL_LIBITTNOTIFY64",
)
_OFF = ("", "false", "0", "no", "off", "disabled")


def why_llvm_keeps_its_regions(variables: Mapping[str, str], architecture: str) -> str | None:
    if architecture != "x86_64":
        return f"this is {architecture}"
    return next((f"{name}={value} is set" for name, value in variables.items() if _is_obstacle(name, value)), None)


def _is_obstacle(name: str, value: str) -> bool:
    word = value.strip().lower()
    if name.startswith("KMP_"):
        return name.removeprefix("KMP_") not in _FOLLOWED or (name, word) == ("KMP_LIBRARY", "serial")
    if name in ("OMP_PROC_BIND", "OMP_DYNAMIC", "OMP_TOOL_LIBRARIES"):
        return word not in _OFF
    return name in _UNSUPPORTED or (name == "OMP_NUM_THREADS" and "," in value)
