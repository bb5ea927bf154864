import os

import pytest

from unspin.observe.ledger import Ledger
from unspin.system.procfs import Times


@pytest.mark.parametrize(("cpu_seconds", "team"), [(0.0002, 1), (0.006, 10)])
def test_threads_that_only_wait_to_start_are_no_team(cpu_seconds, team):
    ledger = Ledger(os.getpid())
    account = ledger.account("libjax_common.so", "jax", "libjax_common.so")
    for tid in range(1, 11):
        ledger.add(tid, account, "worker")
    readings = dict.fromkeys(range(1, 10), Times(cpu_seconds, 0.09)) | {10: Times(0.03, 0.07)}
    ledger.book(readings, seconds=0.1, available_cpus=2)
    assert account.use.busy_threads == team
