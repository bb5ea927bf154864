"""Several threads call each kind of parallel kernel at once, here and in forked children. Prints what was right."""

import ctypes
import os
import threading

import numba
import numpy
from outcomes import after_fork, started_thread

VALUES = numpy.arange(200_000.0)


@numba.njit(parallel=True, cache=True)
def cached(values):
    total = 0.0
    for i in numba.prange(len(values)):
        total += values[i]
    return total


@numba.njit(nogil=True)
def through_nogil(values):
    return cached(values) + cached(values)


@numba.vectorize(["f8(f8)"], target="parallel")
def ufunc(value):
    return 2 * value


@numba.guvectorize(["f8[:], f8[:]"], "(n)->()", target="parallel")
def gufunc(row, total):
    total[0] = row.sum()


def each_kind():
    return cached(VALUES), through_nogil(VALUES) / 2, ufunc(VALUES).sum() / 2, gufunc(VALUES.reshape(50, -1)).sum()


def many_callers(count=4):
    together, results = threading.Barrier(count), []

    def call(threads):
        together.wait()
        numba.set_num_threads(threads)
        results.extend(each_kind() for _ in range(3))

    for thread in [started_thread(lambda threads=1 + i % 2: call(threads)) for i in range(count)]:
        thread.join()
    return results == [(VALUES.sum(),) * 4] * 3 * count


@numba.njit(parallel=True, nogil=True)
def hold_turn(say, hear, inside, release, byte):
    for _ in numba.prange(1):
        say(inside, byte, 1)
        hear(release, byte, 1)


def main():
    each_kind()
    print(numba.threading_layer(), sum(cached.stats.cache_hits.values()))
    print(many_callers(), after_fork(many_callers, True))

    # A fork while another thread has its turn.
    libc, inside, release, byte = ctypes.CDLL(None), os.pipe(), os.pipe(), ctypes.create_string_buffer(1)
    libc.write.argtypes = libc.read.argtypes = [ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t]
    holder = started_thread(lambda: hold_turn(libc.write, libc.read, inside[1], release[0], ctypes.addressof(byte)))
    os.read(inside[0], 1)
    print(after_fork(many_callers, True))
    os.write(release[1], b".")
    holder.join()
