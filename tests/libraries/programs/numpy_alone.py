"""NumPy and SciPy with no OpenMP runtime loaded. Their OpenBLAS has a weak import of omp_in_parallel."""

import numpy as np
import scipy.linalg
from digests import report
from threadpoolctl import threadpool_info

matrix = np.random.default_rng(0).normal(size=(300, 300))
report("product", matrix @ matrix)
report("solve", np.linalg.solve(matrix, matrix.T), scipy.linalg.lu_factor(matrix)[0])
print(sorted({pool["user_api"] for pool in threadpool_info()}))
