"""More callers than OpenBLAS has buffers for take turns, and doctor names them."""

import pytest

from tests.observe.support import faults, observe
from tests.openblas.builds import ROBUST, beside, openblas
from tests.rules.fixes import assert_fixes
from tests.support.commands import run, run_with_stats
from unspin.native import library_path


@pytest.mark.parametrize("name", ROBUST)
def test_every_caller_gets_its_result(program, name):
    result, stats = run_with_stats(program("many_callers"), openblas(name), env=beside(openblas(name)))
    assert (result.stdout, result.stderr) == ("0\n", "")
    assert [copy["guarded"] for copy in stats["openblas"]] == [True]


def test_a_child_computes_although_its_parents_threads_held_every_buffer(program):
    assert run_with_stats(program("many_callers"), openblas("numpy"), "fork")[0].stdout == "0\n"


def test_a_copy_that_was_cured_late_is_guarded_too(program):
    result = run(program("many_callers"), openblas("numpy"), library_path())
    assert (result.stdout, result.stderr) == ("0\n", "")


def test_doctor_names_the_crash(program):
    found = faults(observe(program("many_callers"), openblas("numpy")))
    assert list(found) == ["too-many-callers"]
    finding = found["too-many-callers"]
    assert (finding.severity, finding.cured_by_run) == ("error", True)
    assert "its table has 128" in finding.evidence[0]
    assert "at most 32 threads" in finding.fix
    assert_fixes(finding, program("many_callers"), openblas("numpy"))
