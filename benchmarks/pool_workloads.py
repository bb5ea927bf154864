"""Small parallel calls on the pools that are neither libgomp's nor OpenBLAS's, in the form of workloads.py."""

import ctypes
import os
from typing import Any

from benchmarks.workloads import Job, onnx_square, repeating

_SIZE = 200


def _square(kind: str = "float32") -> Any:
    import numpy as np

    return np.random.default_rng(1).normal(size=(256, 256)).astype(kind)


def dgemm() -> Job:
    """Products in the library that BLAS_LIBRARY names."""
    library, matrix = ctypes.CDLL(os.environ["BLAS_LIBRARY"], os.RTLD_GLOBAL), _square("float64")
    product, size = matrix.copy(), ctypes.byref(ctypes.c_int64(_SIZE))
    one, zero = (ctypes.byref(ctypes.c_double(value)) for value in (1, 0))
    source, target = (ctypes.c_void_p(array.ctypes.data) for array in (matrix, product))

    def step() -> Any:
        library.dgemm_(b"N", b"N", size, size, size, one, source, size, source, size, zero, target, size)
        return product[: len(matrix)]

    return repeating(step, 100)


def prange() -> Job:
    import numba

    @numba.njit(parallel=True)
    def row_norms(matrix: Any) -> Any:
        norms = matrix[:, 0].copy()
        for row in numba.prange(len(matrix)):
            for value in matrix[row]:
                norms[row] += value * value
        return norms

    matrix = _square()
    row_norms(matrix)
    return repeating(lambda: row_norms(matrix), 500)


def tensorflow() -> Job:
    import tensorflow

    matrix = tensorflow.constant(_square())
    return repeating(lambda: tensorflow.matmul(matrix, matrix).numpy(), 100)


def session() -> Job:
    square, matrix = onnx_square(), _square()
    return repeating(lambda: square(matrix), 150)


def batch_norm() -> Job:
    """A convolution and a batch norm in oneDNN, whose members meet inside a generated kernel."""
    import torch

    torch.manual_seed(0)
    images, weights = torch.randn(32, 3, 34, 34).to_mkldnn(), torch.randn(16, 3, 3, 3).to_mkldnn()
    layer = torch.nn.BatchNorm2d(16).requires_grad_(False)
    return repeating(lambda: layer(torch.conv2d(images, weights)).to_dense().numpy(), 150)


POOL_WORKLOADS = {workload.__name__: workload for workload in (dgemm, prange, tensorflow, session, batch_norm)}
