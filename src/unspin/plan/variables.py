"""The only variables that a config may set, and the values that each takes.

A config comes with a checkout, so nothing here may name a file, load code or let a team shrink unasked.
"""

from typing import NamedTuple, SupportsIndex

from unspin.system.files import parse_number

MAX_THREADS = 4096


class Values(NamedTuple):
    words: tuple[str, ...] = ()
    numbers: range = range(0)

    def normalise(self, text: str) -> str | None:
        """The value as the library spells it, or None if it is not one of these."""
        number = parse_number(text)
        if number is not None and number in self.numbers:
            return str(number)
        return next((word for word in self.words if word.lower() == text.strip().lower()), None)

    def __str__(self) -> str:
        span = [f"a whole number from {self.numbers[0]} to {self.numbers[-1]}"] if self.numbers else []
        return " or ".join([*span, *(f'"{word}"' for word in self.words)])


COUNT = Values(numbers=range(1, MAX_THREADS + 1))
_BOOLEAN = Values(("true", "false"))

COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMEXPR_MAX_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "PJRT_NPROC",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "ARROW_IO_THREADS",
)

ALLOWED: dict[str, Values] = {
    **dict.fromkeys(COUNT_VARIABLES, COUNT),
    "OMP_WAIT_POLICY": Values(("ACTIVE", "PASSIVE")),
    "GOMP_SPINCOUNT": Values(("INFINITE",), range(10**12 + 1)),
    "KMP_BLOCKTIME": Values(("infinite",), range(10**6 + 1)),
    "OPENBLAS_THREAD_TIMEOUT": Values(numbers=range(4, 31)),
    "OMP_DYNAMIC": Values(("false",)),
    "OMP_PROC_BIND": Values(("true", "false", "close", "spread", "primary", "master")),
    "OMP_PLACES": Values(("threads", "cores", "sockets", "ll_caches", "numa_domains")),
    "MKL_DYNAMIC": Values(("TRUE", "FALSE")),
    "MKL_THREADING_LAYER": Values(("INTEL", "GNU", "TBB", "SEQUENTIAL")),
    "NUMBA_THREADING_LAYER": Values(("omp", "tbb", "workqueue")),
    "TOKENIZERS_PARALLELISM": _BOOLEAN,
}


def checked_count(threads: SupportsIndex) -> int:
    """A count given to the Python API."""
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"a thread count is a whole number, not {threads!r}")
    count = threads.__index__()
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"a thread count is from 1 to {MAX_THREADS}, not {count}")
    return count
