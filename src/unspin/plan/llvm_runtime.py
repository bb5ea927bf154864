"""When code that is linked to LLVM's or Intel's OpenMP keeps that runtime. native/kmp/settings.c has the same rule."""

from collections.abc import Mapping

FOLLOWED_VARIABLES = frozenset(
    f"KMP_{name}"
    for name in (
        *("AFFINITY", "BLOCKTIME", "DETERMINISTIC_REDUCTION", "LIBRARY", "STACKSIZE"),
        *("ALIGN_ALLOC", "ALL_THREADPRIVATE", "ATOMIC_MODE", "CPUINFO_FILE", "DUPLICATE_LIB_OK", "HANDLE_SIGNALS"),
        *("HW_SUBSET", "INIT_AT_FORK", "LOCK_KIND", "MALLOC_POOL_INCR", "PLACE_THREADS", "SETTINGS"),
        *("TOPOLOGY_METHOD", "VERSION", "WARNINGS"),
        *("DISP_NUM_BUFFERS", "FORKJOIN_BARRIER", "FORKJOIN_FRAMES", "HOT_TEAMS_MAX_LEVEL", "HOT_TEAMS_MODE"),
        *("PLAIN_BARRIER", "STACKOFFSET", "TEAMS_PROC_BIND", "TEAMS_THREAD_LIMIT", "TPAUSE", "USE_YIELD"),
    )
)
MAX_RUNTIMES = 4
_YES = ("true", "1", "on", "yes")
_NO = ("false", "0", "off", "no")
_MAX_LISTED_LEVELS = 16


def why_llvm_keeps_its_regions(variables: Mapping[str, str]) -> str | None:
    obstacles = (name for name, value in variables.items() if not _is_followed(name, value.strip().lower()))
    return next((f"{name}={variables[name]} is set" for name in obstacles), None)


def _is_followed(name: str, value: str) -> bool:
    if name == "KMP_AFFINITY":
        return "balanced" not in value and "reset" not in value.replace("noreset", "")
    if name == "KMP_DETERMINISTIC_REDUCTION":
        return value in _YES + _NO
    if name.startswith("KMP_"):
        return name in FOLLOWED_VARIABLES and (name, value) != ("KMP_LIBRARY", "serial")
    if name == "OMP_DISPLAY_AFFINITY":
        return value in _NO
    if name in ("OMP_NUM_THREADS", "OMP_PROC_BIND") and "," in value:
        items = [item.strip() for item in value.split(",")]
        is_item = _is_count if name == "OMP_NUM_THREADS" else ("master", "primary", "close", "spread").__contains__
        return len(items) <= _MAX_LISTED_LEVELS and all(map(is_item, items))
    return name != "INTEL_LIBITTNOTIFY64" and not (name == "OMP_TOOL_LIBRARIES" and value)


def _is_count(text: str) -> bool:
    return text.isascii() and text.removeprefix("+").lstrip("0").isdigit()
