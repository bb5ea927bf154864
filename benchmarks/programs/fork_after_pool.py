"""Sums in a forked child after the parent has used its pool. Prints the sum, or that the child hung."""

import os
import signal

import torch

PATIENCE_SECONDS = 3

torch.set_num_threads(2)
ones = torch.ones(2_000_000)
ones.sum()
if os.fork() == 0:
    signal.alarm(PATIENCE_SECONDS)
    print(ones.sum().item(), flush=True)
    os._exit(0)
if status := os.waitstatus_to_exitcode(os.wait()[1]):
    print("hung" if status == -signal.SIGALRM else f"failed with status {status}")
