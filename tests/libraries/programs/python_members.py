"""python_members.py LIBRARY: members run Python, beside another thread that wants the GIL."""

import ctypes
import os
import signal
import sys
import threading

library, libc = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None)
members = int(os.environ["OMP_NUM_THREADS"])
own, finished = threading.local(), threading.Event()


def distinct_answers(ask):
    """How many answers each member gave, and how many all gave together."""
    answers = [set() for _ in range(members)]
    library.call_from_members(ctypes.CFUNCTYPE(None, ctypes.c_int)(lambda member: answers[member].add(ask(member))))
    return [len(each) for each in answers], len(set().union(*answers))


def local_after_a_barrier(member):
    own.member = member
    library.pass_barrier()
    assert own.member == member
    return own.member


def compete():
    while not finished.wait(0.001):
        sum(range(5000))


questions = {
    "threading.local": local_after_a_barrier,
    "get_ident": lambda _: threading.get_ident(),
    "get_native_id": lambda _: threading.get_native_id(),
    "gettid": lambda _: libc.gettid(),
    "signal mask": lambda _: frozenset(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
}
threading.Thread(target=compete).start()
try:
    for name, question in questions.items():
        print(name, *distinct_answers(question))
finally:
    finished.set()
