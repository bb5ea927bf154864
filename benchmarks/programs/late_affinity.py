"""Narrows itself to one CPU after its libraries have sized their teams, then prints the seconds that training takes."""

import os

from benchmarks import workloads

job = workloads.lgb()
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
print(workloads.measure(job, limit=1).wall)
