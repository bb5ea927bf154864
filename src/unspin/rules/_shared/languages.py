"""The language of a watched program, and how each piece of advice is said in it."""

import re
from typing import Literal

from unspin.record.model import PYTHON, Process
from unspin.words import file_name

# "native" is C, C++, Fortran, Rust and whatever else has no interpreter that we know.
Language = Literal["python", "r", "octave", "java", "julia", "native"]
Topic = Literal[
    "fresh-workers", "one-caller", "few-callers", "lasting-callers", "set-earlier", "count-in-code", "limit-each-thread"
]

_PROGRAMS: dict[Language, str] = {
    "python": r"(?:i?python|pypy)[\d.]*t?(?:\.exe)?",
    "r": r"R|Rscript|rsession",
    "octave": r"octave(?:-cli|-gui)?(?:-[\d.]+)?",
    "java": r"java",
    "julia": r"julia",
}
# Each continues a shell comment. A language that is missing takes the text under "".
_ADVICE: dict[Topic, dict[str, str]] = {
    "fresh-workers": {
        "python": 'start workers afresh, in Python: multiprocessing.set_start_method("spawn")\n'
        '# Code that calls os.fork() or get_context("fork") ignores that: have it use get_context("spawn")',
        "r": "start workers afresh, in R: parallel::parLapply(parallel::makeCluster(n), ...) in place of mclapply",
        "octave": "start workers afresh, in Octave: system or popen2 in place of fork",
        "julia": "start workers afresh, in Julia: Distributed.addprocs",
        "": "call exec in the child, or fork before the first parallel operation",
    },
    "one-caller": {
        "python": "send the numerical work to one thread: concurrent.futures.ThreadPoolExecutor(1)",
        "java": "send the numerical work to one thread: Executors.newSingleThreadExecutor()",
        "": "make all of the numerical calls from one thread",
    },
    "few-callers": {
        "python": "let at most {0} threads compute at a time: make each call under one threading.Semaphore({0})",
        "java": "let at most {0} threads compute at a time: make each call under one new Semaphore({0})",
        "": "let at most {0} threads compute at a time, with a semaphore around each call",
    },
    "lasting-callers": {
        "python": "keep the calling threads alive in a pool, such as concurrent.futures.ThreadPoolExecutor",
        "java": "keep the calling threads alive in a pool, such as Executors.newFixedThreadPool(n)",
        "": "keep the calling threads alive, and hand them their work",
    },
    "set-earlier": {
        "python": "move the assignment above the first import of a numerical library",
        "r": "put it in the environment that starts R, which loads its BLAS and OpenMP before any Sys.setenv",
        "octave": "put it in the environment that starts Octave, which loads its BLAS before any setenv",
        "julia": "call LinearAlgebra.BLAS.set_num_threads(n) in place of writing to ENV",
        "": "call the library's own function, such as omp_set_num_threads(n), in place of setenv",
    },
    "count-in-code": {
        "python": "set_num_threads(...) or n_jobs",
        "r": "RhpcBLASctl::omp_set_num_threads(...) or data.table::setDTthreads(...)",
        "julia": "BLAS.set_num_threads(...)",
        "native": "omp_set_num_threads(...) or a num_threads clause",
        "": "one that it passes to a native library",
    },
    "limit-each-thread": {
        "python": "set the limit in each thread: ThreadPoolExecutor(initializer=lambda: threadpool_limits({n}))",
        "": "call omp_set_num_threads({n}) in each thread that starts parallel regions",
    },
}


def language_of_program(name: str) -> Language:
    found = (language for language, pattern in _PROGRAMS.items() if re.fullmatch(pattern, file_name(name)))
    return next(found, "native")


def language_of(process: Process) -> Language:
    """A server may have renamed itself, so Python is also known by its threads and packages."""
    for name in (*process.command[:1], process.name):
        if (language := language_of_program(name)) != "native":
            return language
    has_packages = any(re.search(r"\b(?:site|dist)-packages/", library.path) for library in process.libraries)
    return "python" if has_packages or any(use.pool == PYTHON for use in process.pools) else "native"


def advice(topic: Topic, process: Process) -> str:
    texts = _ADVICE[topic]
    return texts.get(language_of(process), texts[""])
