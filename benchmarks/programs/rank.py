"""One rank of a torchrun job: trains `cnn`, and meets the other ranks after every step. Rank 0 takes the orders."""

import torch
import torch.distributed as ranks

from benchmarks import workloads
from benchmarks.programs.answering import answer

ranks.init_process_group("gloo")
training = workloads.cnn()
gradient = torch.zeros(20_000)
job = workloads.Job(lambda _: training.run(lambda: ranks.all_reduce(gradient)), 1)


def agree(repeats: int = 0) -> int:
    order = torch.tensor(repeats)
    ranks.broadcast(order, 0)
    return int(order)


if ranks.get_rank() == 0:
    answer(lambda _, repeats: workloads.measure(job, repeats=agree(repeats)))
    agree(0)
else:
    while count := agree():
        workloads.measure(job, repeats=count)
ranks.destroy_process_group()
