"""`doctor` promises a cure only where our runtime would run the regions."""

import msgspec
import pytest

from tests.report.records import run_record
from unspin.rules._shared.measures import keeps_its_runtime


@pytest.mark.parametrize(
    ("pool", "architecture", "variables", "is_kept"),
    [
        ("llvm-openmp", "x86_64", {"KMP_BLOCKTIME": "0"}, False),
        ("intel-openmp", "x86_64", {"KMP_AFFINITY": "compact"}, False),
        ("intel-openmp", "x86_64", {"KMP_AFFINITY": "balanced"}, True),
        ("llvm-openmp", "aarch64", {}, True),
        ("gnu-openmp", "aarch64", {"KMP_AFFINITY": "balanced"}, False),
    ],
)
def test_a_pool_keeps_its_runtime(pool, architecture, variables, is_kept):
    record = run_record(openmp="llvm", **variables)
    record = msgspec.structs.replace(record, machine=msgspec.structs.replace(record.machine, architecture=architecture))
    assert keeps_its_runtime(record, record.processes[0], pool) == is_kept
