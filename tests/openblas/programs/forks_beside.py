"""Calls unspin.enable() and then forks, while other threads are in both NumPy's and SciPy's OpenBLAS."""

import json
import os
import signal
import threading
import warnings

import numpy as np
from scipy.linalg import blas

import unspin

warnings.simplefilter("ignore")
ones = np.ones((300, 300))
products = [lambda: ones @ ones, lambda: blas.dgemm(1, ones, ones)]
stop, results = threading.Event(), []


def multiply(product):
    while not stop.is_set():
        results.append((product() == len(ones)).all())


def status_of_child():
    if not (child := os.fork()):
        signal.alarm(100)
        os._exit(any((product() != len(ones)).any() for product in products))
    return os.waitpid(child, 0)[1]


threads = [threading.Thread(target=multiply, args=(product,)) for product in products]
for thread in threads:
    thread.start()
unspin.enable(keep_threads=True)
children = [status_of_child() for _ in range(8)]
stop.set()
for thread in threads:
    thread.join()
print(json.dumps({"wrong": results.count(False), "children": children}))
