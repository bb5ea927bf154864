"""A task that tells the sizes of its pools, and how many of its regions unspin's runtime ran."""

import ctypes
import os


def regions_so_far():
    counter = getattr(ctypes.CDLL(None), "unspin_regions", None)
    return counter() if counter else 0


def probe():
    import numpy as np
    import threadpoolctl
    from sklearn.ensemble import HistGradientBoostingRegressor

    before = regions_so_far()
    rows = np.random.default_rng(0).normal(size=(500, 4))
    HistGradientBoostingRegressor(max_iter=2).fit(rows, rows[:, 0])
    counts = sorted({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
    return {"counts": counts, "regions": regions_so_far() - before, "pid": os.getpid()}
