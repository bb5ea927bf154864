"""Runs a Kalman filter's covariance updates in NumPy, on OpenBLAS, at several noise levels."""

import numpy as np
from sweep import sweep


def track(noise):
    chance = np.random.default_rng(0)
    transition, sensors = chance.normal(size=(200, 200)) / 20, chance.normal(size=(120, 200))
    covariance = np.eye(200)
    for _ in range(100):
        predicted = transition @ covariance @ transition.T + noise * np.eye(200)
        seen = sensors @ predicted
        covariance = predicted - seen.T @ np.linalg.solve(seen @ sensors.T + np.eye(120), seen)
    return covariance


if __name__ == "__main__":
    sweep(track)
