"""Runs a Kalman filter's covariance updates. Try `unspin compare -- python examples/track_state.py`.

From PyPI, NumPy and SciPy each bring a pool of threads. The idle pool spins on the CPUs that the working one needs.
"""

import numpy as np
import scipy.linalg

random = np.random.default_rng(0)
transition, sensors = random.normal(size=(300, 300)) / 20, random.normal(size=(200, 300))
covariance = np.eye(300)
for _ in range(100):
    predicted = transition @ covariance @ transition.T + 0.02 * np.eye(300)
    seen = sensors @ predicted
    factor = scipy.linalg.cho_factor(seen @ sensors.T + np.eye(200))
    covariance = predicted - seen.T @ scipy.linalg.cho_solve(factor, seen)
    covariance = (covariance + covariance.T) / 2
print(f"uncertainty {covariance.trace():.6f}")
