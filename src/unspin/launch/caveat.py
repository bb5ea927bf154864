"""Says what of a command will keep its own runtime or its own count, as far as that can be known before it starts."""

import os
from collections.abc import Mapping

from unspin.plan.llvm_runtime import why_llvm_keeps_its_regions


def llvm_caveat(executable: str | None, environ: Mapping[str, str]) -> str | None:
    """`executable` is the command's own, or a script's interpreter."""
    if not (reason := why_llvm_keeps_its_regions(environ)):
        return None
    folders = [os.path.join(prefix, "lib") for prefix in _environments(executable or "", environ)]
    libgomps = (os.path.realpath(os.path.join(folder, "libgomp.so.1")) for folder in folders)
    if any(os.path.basename(path).startswith(("libomp", "libiomp")) for path in libgomps):
        return f"it runs no region of this environment's packages: their libgomp is really LLVM's, and {reason}"
    return f"code on LLVM's or Intel's OpenMP keeps that runtime: {reason}"


def count_caveat(program: str | None) -> str | None:
    """For the programs on ggml that no variable sizes."""
    name = os.path.basename(program or "")
    option = "num_thread" if name == "ollama" else "-t" if name.startswith(("whisper-", "llama-bench")) else None
    return option and f"{name} keeps its own count, which {option} sets"


def _environments(executable: str, environ: Mapping[str, str]) -> list[str]:
    programs = [executable]
    # A shell, `env` or `make` starts the Python that is first on PATH.
    if not os.path.basename(executable).startswith("python"):
        pythons = (os.path.join(folder, "python3") for folder in environ.get("PATH", "").split(os.pathsep))
        programs += [next(filter(os.path.isfile, pythons), ""), os.path.join(environ.get("CONDA_PREFIX", ""), "bin/")]
    return [os.path.dirname(os.path.dirname(program)) for program in programs if os.path.isabs(program)]
