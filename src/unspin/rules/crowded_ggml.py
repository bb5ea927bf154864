from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared.crowded_waits import crowded_waits
from unspin.rules._shared.rule import Finding, Rule


def check(record: Record) -> Iterator[Finding]:
    return crowded_waits(record, RULE.name, ("ggml",))


RULE = Rule(
    name="crowded-ggml",
    title="ggml spins for threads that have no CPU",
    what="ggml, which runs Ollama and llama.cpp, spends much of its CPU time waiting while other work holds the CPUs.",
    why="ggml's threads wait for each other hundreds of times for each token, and never give up their CPU meanwhile. "
    "If one of them is not running, the others spin until it is.",
    fix="`unspin run` lets waiting threads give way. Otherwise lower the count: `-t` for llama.cpp and whisper.cpp, "
    "`num_thread` for Ollama, or `n_threads` for llama-cpp-python.",
    source="ggml_barrier in src/ggml-cpu/ggml-cpu.c of ggml",
    check=check,
)
