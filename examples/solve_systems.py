"""Solves linear systems with NumPy. Try `unspin compare --copies 2 -- python examples/solve_systems.py`."""

import numpy as np

random = np.random.default_rng(0)
total = 0.0
for _ in range(150):
    matrix = random.normal(size=(300, 300)) + 50 * np.eye(300)
    total += np.linalg.solve(matrix, matrix.T).trace()
print(f"total {total:.6f}")
