"""resident WORKLOAD [TEAM]: sets up once, then runs the job for each line on stdin and prints its sample.

With ENABLE_UNSPIN set, it calls `unspin.enable()` after the imports.
"""

import os
import sys

from benchmarks.blas_workloads import BLAS_WORKLOADS
from benchmarks.ggml_workload import ggml
from benchmarks.kernels.workloads import PYTHON_WORKLOADS
from benchmarks.pool_workloads import POOL_WORKLOADS
from benchmarks.programs.answering import answer
from benchmarks.workloads import WORKLOADS, measure

job = (WORKLOADS | BLAS_WORKLOADS | POOL_WORKLOADS | PYTHON_WORKLOADS | {"ggml": ggml})[sys.argv[1]]()
if sys.argv[2:] and "torch" in sys.modules:
    # PyTorch would otherwise cap OMP_NUM_THREADS at the number of cores.
    sys.modules["torch"].set_num_threads(int(sys.argv[2]))
if os.environ.get("ENABLE_UNSPIN"):
    import unspin

    unspin.enable()
answer(lambda limit, repeats: measure(job, limit, repeats))
