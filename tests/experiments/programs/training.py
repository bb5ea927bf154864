"""Seeded PyTorch training with the sort of log that people write."""

import logging
import os
import sys
import tempfile
import time

import torch
from tqdm import tqdm

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(asctime)s [%(levelname)s] %(message)s")
torch.manual_seed(0)
with tempfile.TemporaryDirectory() as folder:
    logging.info("pid %d, using %d threads, scratch folder %s", os.getpid(), torch.get_num_threads(), folder)
weights = torch.zeros(200_000, requires_grad=True)
features, targets = torch.randn(2, 200_000)
for epoch in range(4):
    started = time.perf_counter()
    for _ in (bar := tqdm(range(5), desc=f"epoch {epoch}", file=sys.stdout, mininterval=0.002)):
        loss = ((weights * features - targets) ** 2).sum()
        (gradient,) = torch.autograd.grad(loss, weights)
        weights.data -= 1000 * gradient / loss.item()
        bar.set_postfix(loss=loss.item(), refresh=False)
    seconds = time.perf_counter() - started
    logging.info("epoch %d | loss %r | %.6fs | %.3f steps/s", epoch, loss.item(), seconds, 5 / seconds)
