from collections.abc import Iterator

from unspin.record.model import Record
from unspin.rules._shared.crowded_waits import crowded_waits
from unspin.rules._shared.rule import Finding, Rule


def check(record: Record) -> Iterator[Finding]:
    return crowded_waits(record, RULE.name, ("ggml",))


RULE = Rule(
    name="crowded-ggml",
    title="ggml spins for threads that have no CPU",
    what="A fifth or more of a process's CPU time goes to ggml's own barrier, as in Ollama, while its threads are kept "
    "from a CPU for at least a quarter as long as they run.",
    why="ggml's threads meet after each operation, hundreds of times for one token, in a loop that never gives way. "
    "When another program or a quota holds a teammate back, each meeting burns a time slice.",
    fix="`unspin run` makes the barrier give way and folds the threads onto the CPUs that are free, with the same "
    "tokens. Otherwise lower the count: `-t` for llama.cpp and whisper.cpp, `num_thread` for Ollama, `n_threads` for "
    "llama-cpp-python.",
    source="ggml_barrier in src/ggml-cpu/ggml-cpu.c of ggml",
    check=check,
)
