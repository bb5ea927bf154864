"""enabled.py WHEN: uses NumPy and SciPy with unspin.enable() called at that point, and prints what came of it."""

import hashlib
import json
import sys
import threading
import warnings

import unspin

when = sys.argv[1]
states = []
warnings.simplefilter("ignore", unspin.UnspinWarning)


def enable_at(moment):
    if when.startswith(moment):
        states.append(unspin.enable(keep_threads=True, keep_openblas=when.endswith("kept")))


def work():
    product = matrix @ matrix
    return hashlib.sha256(linalg.lu_factor(product)[0].tobytes()).hexdigest()


def work_until(stop):
    while not stop.is_set():
        digests.add(work())
        np.matmul(stack, stack)  # one long call, without the GIL


enable_at("before")
import numpy as np  # noqa: E402
from scipy import linalg  # noqa: E402

matrix = np.random.default_rng(1).normal(size=(200, 200))
stack = np.broadcast_to(matrix, (50, 200, 200))
digests = {work()}
stop = threading.Event()
other = threading.Thread(target=work_until if when == "after-busy" else threading.Event.wait, args=(stop,))
other.start()
enable_at("after")
digests.add(work())
stop.set()
other.join()
print(json.dumps({"digests": sorted(digests), "left_out": [line for state in states for line in state.left_out]}))
