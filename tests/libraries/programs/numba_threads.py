"""numba keeps a random state for each thread: seeded in one region, and drawn from in later ones."""

import numba
import numpy as np
from digests import report


@numba.njit(parallel=True)
def seed_each_thread(threads):
    for index in numba.prange(threads):
        np.random.seed(index)


@numba.njit(parallel=True)
def draw(threads):
    numbers = np.empty(threads)
    for index in numba.prange(threads):
        numbers[index] = np.random.random()
    return numbers


for threads in (4, 2):
    numba.set_num_threads(threads)
    seed_each_thread(threads)
    draws = np.array([draw(threads) for _ in range(200)]).T
    assert (draws == [np.random.RandomState(seed).random_sample(200) for seed in range(threads)]).all()
    report(f"{threads} streams", draws)
print(numba.threading_layer())
