"""Prints results so that two runs can be compared bit for bit."""

import hashlib

import numpy as np


def report(name, *arrays):
    digest = hashlib.sha256()
    for array in map(np.asarray, arrays):
        assert array.size and np.isfinite(array).all(), name
        digest.update(array.tobytes())
    print(f"{name}: {digest.hexdigest()[:16]}", flush=True)


def table(rows=3000, columns=12):
    """Features, and labels that depend on them."""
    features = np.random.default_rng(0).normal(size=(rows, columns))
    return features, (features[:, 0] * features[:, 1] + features[:, 2] > 0).astype(int)
