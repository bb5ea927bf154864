"""PyTorch's own kernels, and MKL's and oneDNN's inside it."""

import contextlib
import os
import time

import torch
from digests import report
from torch import linalg, nn


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64)


def svd():
    matrix = random(300, 260)
    u, s, vh = linalg.svd(matrix, full_matrices=False)
    assert torch.allclose(u * s @ vh, matrix)
    return u, s, vh


def svdvals():
    matrix = random(700, 700)
    values = linalg.svdvals(matrix)
    assert torch.allclose(values.norm(), matrix.norm())
    return (values,)


def eigh():
    matrix = random(400, 400)
    matrix = matrix + matrix.T
    values, vectors = linalg.eigh(matrix)
    assert torch.allclose(matrix @ vectors, vectors * values)
    return values, vectors, linalg.eigvalsh(matrix)


def qr():
    matrix = random(600, 300)
    q, r = linalg.qr(matrix)
    assert torch.allclose(q @ r, matrix)
    return q, r


def solve():
    matrix, right = random(500, 500), random(500, 20)
    solution = linalg.solve(matrix, right)
    assert torch.allclose(matrix @ solution, right)
    return solution, linalg.cholesky(matrix @ matrix.T + torch.eye(500))


def fft():
    signal = random(256, 512)
    spectrum = torch.fft.fft2(signal)
    assert torch.allclose(torch.fft.ifft2(spectrum).real, signal)
    return spectrum, torch.fft.rfft(signal.flatten())


def reductions():
    values = torch.randn(1_000_000)
    return values.sum(), values.var(), values.cumsum(0), values[:100_000].sort().values, values @ values


def batch_norm():
    images, layer = torch.randn(16, 8, 32, 32, requires_grad=True), nn.BatchNorm2d(8)
    native = layer(images)
    native.pow(3).sum().backward()
    with torch.no_grad():
        onednn = layer.eval()(images.detach().to_mkldnn()).to_dense()
        # This one meets inside its generated kernel.
        in_training = layer.train()(images.detach().to_mkldnn()).to_dense()
    return native, images.grad, layer.running_var, onednn, in_training


def training():
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16 * 11 * 11, 10)
    )
    images, labels = torch.randn(32, 3, 24, 24), torch.randint(10, (32,))
    for _ in range(5):
        model.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        for parameter in model.parameters():
            parameter.data -= 0.01 * parameter.grad
    return tuple(model.parameters())


def tiny_regions():
    """So many, and so small, that the caller comes to run their members itself."""
    values = torch.randn(40_000)
    for _ in range(1000):
        values.add_(values.sum(), alpha=1e-9)
    return (values,)


def flush_denormal():
    """The mode is set on the caller alone, after the pool exists, so only the caller's share is flushed.

    The regions are small enough for the caller's thread to run the other shares too.
    """
    tiny = torch.zeros(33_000 * torch.get_num_threads())
    for _ in range(300):
        tiny = tiny * 0.01
    tiny[::1000] = 1e-38
    supported = torch.set_flush_denormal(True)
    results = [(tiny * 0.01)[::1000].clone() for _ in range(300)]
    torch.set_flush_denormal(False)
    flushed = len(results[0]) // torch.get_num_threads() if supported else 0
    assert all((result == 0).sum() == flushed for result in results)
    return (results[0],)


OPERATIONS = (svd, svdvals, eigh, qr, solve, fft, reductions, batch_norm, training, tiny_regions, flush_denormal)

for threads in (2, 3):
    torch.set_num_threads(threads)
    for operation in OPERATIONS:
        torch.manual_seed(0)
        report(f"{operation.__name__} on {threads}", *(tensor.detach().numpy() for tensor in operation()))

# Whether a region counts as tiny depends on the machine. With one CPU the caller runs every member on any.
cpu = min(os.sched_getaffinity(0))
for thread in os.listdir("/proc/self/task"):
    with contextlib.suppress(ProcessLookupError):
        os.sched_setaffinity(int(thread), [cpu])
time.sleep(0.25)  # the runtime remembers a mask for 100 ms
report("on one CPU", *tiny_regions())
