"""Jobs that take about 0.15 s under emulation, where floating point is a hundred times slower than it should be."""

from typing import Any

from benchmarks.workloads import Job, repeating

C_WORKLOADS = ("barriers", "regions")  # those of programs/smoothing.c


def _product() -> Job:
    """About the smallest that OpenBLAS shares out."""
    import numpy as np

    matrix = np.sqrt(np.arange(96.0 * 96)).reshape(96, 96)
    other = matrix.copy()
    return repeating(lambda: matrix @ other, 12)


def _boosting() -> Job:
    import numpy as np
    from sklearn.ensemble import HistGradientBoostingRegressor

    features = np.random.default_rng(1).integers(16, size=(1000, 8)).astype(float)
    model = HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=16, max_bins=16)

    def fit() -> Any:
        return model.fit(features, features[:, 0] * features[:, 1]).predict(features)

    return repeating(fit, 3)


PYTHON_WORKLOADS = {"numpy-product": _product, "sklearn-fit": _boosting}
NAMES = (*C_WORKLOADS, *PYTHON_WORKLOADS)
