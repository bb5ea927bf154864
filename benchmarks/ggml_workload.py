"""The layers of a small language model on ggml, the library of llama.cpp, in the form of workloads.py."""

import ctypes
import os
from pathlib import Path
from typing import Any

from benchmarks.workloads import Job, repeating

_WIDTH, _HIDDEN, _LAYERS, _TOKENS = 384, 768, 24, 50
_FLOAT32 = 0


class _Arena(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_size_t), ("memory", ctypes.c_void_p), ("without_data", ctypes.c_bool))


def ggml() -> Job:
    """One token at a time, with a barrier after each operation. GGML_PREFIX is where llama.cpp is installed."""
    import numpy as np

    folder = Path(os.environ["GGML_PREFIX"], "lib")
    ctypes.CDLL(str(folder / "libggml-base.so"), os.RTLD_GLOBAL)
    library = ctypes.CDLL(str(folder / "libggml-cpu.so"))

    def call(name: str, *arguments: Any) -> ctypes.c_void_p:
        function = library[f"ggml_{name}"]
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def view(tensor: ctypes.c_void_p, count: int) -> Any:
        return np.frombuffer((ctypes.c_float * count).from_address(call("get_data", tensor).value or 0), np.float32)

    def weights(inputs: int, outputs: int) -> ctypes.c_void_p:
        tensor = call("new_tensor_2d", arena, _FLOAT32, ctypes.c_int64(inputs), ctypes.c_int64(outputs))
        view(tensor, inputs * outputs)[:] = (random.random(inputs * outputs, np.float32) - 0.5) / inputs**0.5
        return tensor

    arena, random = call("init", _Arena(96 << 20)), np.random.default_rng(1)
    state = weights(_WIDTH, 1)
    for _ in range(_LAYERS):
        normed = call("rms_norm", arena, state, ctypes.c_float(1e-5))
        hidden = call("silu", arena, call("mul_mat", arena, weights(_WIDTH, _HIDDEN), normed))
        state = call("add", arena, state, call("mul_mat", arena, weights(_HIDDEN, _WIDTH), hidden))
    graph, backend = call("new_graph", arena), call("backend_cpu_init")
    call("build_forward_expand", graph, state)
    # ggml reads no variable, so the program passes the count on.
    call("backend_cpu_set_n_threads", backend, int(os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0)))))
    output = view(state, _WIDTH)

    def token() -> Any:
        call("backend_graph_compute", backend, graph)
        return output

    return repeating(token, _TOKENS, reset=lambda: output.fill(0))
