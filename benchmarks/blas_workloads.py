"""Programs whose time goes to OpenBLAS, in the form of benchmarks/workloads.py. Most jobs take about 25 ms."""

import functools
import time
from collections.abc import Callable
from typing import Any

from benchmarks import workloads
from benchmarks.workloads import Job, Tick, repeating

GAPS_MS = (0.05, 0.5, 5)


def _matrix(rows: int, columns: int | None = None) -> Any:
    import numpy as np

    return np.random.default_rng(1).normal(size=(rows, columns or rows))


def _product(size: int, steps: int) -> Job:
    matrix = _matrix(size)
    return repeating(lambda: matrix @ matrix, steps)


def _positive_definite(size: int) -> Any:
    import numpy as np

    matrix = _matrix(size)
    return matrix + matrix.T + size * np.eye(size)


def _factoring(name: str, matrix: Callable[[], Any], steps: int, result: Callable[[Any], Any] = lambda it: it) -> Job:
    import numpy as np

    factor, operand = getattr(np.linalg, name), matrix()
    return repeating(lambda: result(factor(operand)), steps)


def _solve() -> Job:
    import numpy as np

    matrix, right_sides = _matrix(400), _matrix(400, 20)
    return repeating(lambda: np.linalg.solve(matrix, right_sides), 15)


def _matrix_vector() -> Job:
    matrix = _matrix(1000)
    return repeating(lambda: matrix @ matrix[0], 400)


def _kmeans() -> Job:
    from sklearn.cluster import KMeans

    points = _matrix(10000, 50)
    return repeating(lambda: KMeans(32, n_init=1, max_iter=15, random_state=1).fit(points).cluster_centers_, 2)


def _ridge() -> Job:
    from sklearn.linear_model import Ridge

    features = _matrix(3000, 300)
    return repeating(lambda: Ridge().fit(features, features[:, 0] ** 2).coef_, 4)


def _pca() -> Job:
    from sklearn.decomposition import PCA

    features = _matrix(2000, 400)
    return repeating(lambda: PCA(20, svd_solver="randomized", random_state=1).fit(features).components_, 2)


def _apart(gap_ms: float) -> Job:
    """Small products with serial work between them. Only the products are timed, or the gaps would hide everything."""
    matrix, steps, seconds = _matrix(160), round(40 / (gap_ms + 0.1)), [0.0]

    def run(tick: Tick) -> Any:
        seconds[0] = 0.0
        # The first product wakes a pool that has idled since the last round.
        product = matrix @ matrix
        for _ in range(steps):
            resume = time.perf_counter() + gap_ms / 1000
            while (start := time.perf_counter()) < resume:
                pass
            product = matrix @ matrix
            seconds[0] += time.perf_counter() - start
        return product

    return Job(run, steps, lambda: seconds[0])


CROWDED: dict[str, Callable[[], Job]] = {
    "small-product": lambda: _product(160, 300),
    "large-product": lambda: _product(1200, 2),
    "solve": _solve,
    "cholesky": lambda: _factoring("cholesky", lambda: _positive_definite(500), 12),
    "eigh": lambda: _factoring("eigh", lambda: _positive_definite(250), 6, lambda it: it[1]),
    "svd": lambda: _factoring("svd", lambda: _matrix(250), 3, lambda it: it[0]),
    "matrix-vector": _matrix_vector,
    "with-scipy": workloads.scipy,
    "with-pytorch": workloads.mixed,
    "k-means": _kmeans,
    "ridge": _ridge,
    "pca": _pca,
}
APART = {f"{gap}ms-apart": functools.partial(_apart, gap) for gap in GAPS_MS}
BLAS_WORKLOADS = CROWDED | APART
