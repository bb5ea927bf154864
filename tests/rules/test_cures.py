"""Where a finding says that `unspin run` cures it, running that very line does. Advice fits the program's language."""

import shlex
import signal

import pytest

from tests.observe.support import BUDGET, PASSIVE, TINY_REGIONS, faults, needs_two_cpus, observe, program, seen
from tests.report.records import run_record
from tests.rules.states import ENDLESS, crowd, ending_all, full_machine
from tests.support.commands import UNSPIN, run_with_stats
from unspin.diagnosis import Diagnosis
from unspin.record.model import Library, PoolUse, Process
from unspin.record.variables import threading_variables
from unspin.rules._shared import cures


def spinning(openmp, **variables):
    record = run_record(openmp=openmp, **variables)
    use = record.processes[0].pools[0]
    use.cpu_seconds = use.spin_seconds = 2
    return record


@pytest.mark.parametrize(
    ("openmp", "variables", "architecture", "is_cured"),
    [
        ("gnu", {}, "aarch64", True),
        ("gnu", {"OMP_WAIT_POLICY": "active"}, "x86_64", False),
        ("gnu", {"OMP_DISPLAY_AFFINITY": "true"}, "x86_64", True),
        ("gnu", {"KMP_AFFINITY": "balanced"}, "x86_64", True),
        ("llvm", {}, "x86_64", True),
        ("llvm", {"OMP_DISPLAY_AFFINITY": "true"}, "x86_64", False),
        ("llvm", {"KMP_AFFINITY": "compact"}, "x86_64", True),
        ("llvm", {"KMP_AFFINITY": "balanced"}, "x86_64", False),
        ("llvm", {}, "aarch64", True),
        ("llvm", {"KMP_LIBRARY": "serial"}, "x86_64", False),
        ("llvm", {"OMP_TOOL_LIBRARIES": "tool.so"}, "x86_64", False),
    ],
)
def test_the_claim_follows_the_processs_own_runtime_and_variables(openmp, variables, architecture, is_cured):
    record = spinning(openmp, **variables)
    record.variables, record.machine.architecture = {}, architecture  # as where a script sets them
    assert faults(record)["spin-waste"].cured_by_run == is_cured
    assert ("`unspin run` cures this" in Diagnosis(record).render("markdown")) == is_cured


def test_a_cost_is_a_share_and_words_are_explained_once():
    record = spinning("gnu", OMP_WAIT_POLICY="active")
    record.run.wait_seconds, record.processes[0].pools[0].active_seconds = 36, 2
    report = " ".join(Diagnosis(record).render("text").split())
    assert "Cost: about 5% of" in report and "waited for one 90% of the time" in report and "36.00 s" not in report
    assert "leaves the cause, but may lower the cost" in report and "does not cure" not in report
    # Once below the tables, and once in the finding.
    assert report.count("A region is ") == report.count("To spin is ") == 2


@pytest.mark.parametrize(("waited", "expected"), [(0.2, []), (6, [("crowded-openmp", True)])])
def test_a_team_that_spins_at_times_is_a_fault_only_in_a_crowd(waited, expected):
    record = spinning("gnu")
    record.processes[0].wait_seconds, record.processes[0].pools[0].spin_seconds = waited, 1
    assert [(finding.rule, finding.cured_by_run) for finding in Diagnosis(record).findings] == expected


def test_folding_is_not_promised_to_a_jvm():
    records = [run_record(name) for name in ("java", "solver")]
    assert [cures.folds(record, record.processes[0], "gnu-openmp") for record in records] == [False, True]


@pytest.mark.parametrize(("copies", "is_served"), [(2, True), (4, True), (5, False)])
def test_up_to_four_copies_of_llvms_runtime_are_served(copies, is_served):
    record = run_record(openmp="llvm")
    process = record.processes[0]
    process.libraries = [Library(name=f"libomp-{n}.so", pool="llvm-openmp", openmp="llvm") for n in range(copies)]
    assert cures.serves(record, process, "llvm-openmp") == is_served


@pytest.mark.parametrize(("affinity", "is_served"), [("none", True), ("compact", False)])
def test_intels_runtime_is_served_only_without_binding(affinity, is_served):
    record = run_record(KMP_AFFINITY=affinity)
    assert cures.serves(record, record.processes[0], "intel-openmp") == is_served


def test_an_obstacle_is_recorded_without_what_may_be_secret():
    environ = {"KMP_SIGNING_KEY": "hunter2", "KMP_TASKING": "0", "OMP_TOOL_LIBRARIES": "/home/me/t.so", "KEY": "1"}
    assert threading_variables(environ) == {
        "KMP_SIGNING_KEY": "(set)",
        "KMP_TASKING": "0",
        "OMP_TOOL_LIBRARIES": "(set)",
    }


@pytest.mark.parametrize("fact", [{"observed": False}, {"on_unspin": True}, {"variables": {"UNSPIN_DISABLE": "1"}}])
def test_nothing_is_promised_where_our_library_would_change_nothing(fact):
    record = spinning("gnu")
    for name, value in fact.items():
        setattr(record.processes[0], name, value)
    assert not faults(record)["spin-waste"].cured_by_run


@pytest.mark.parametrize(
    ("options", "is_hooked"),
    [("", True), ("-u -m isolated", True), ("job.py -I", True), ("-I", False), ("-u -X dev -W error -BE", False)],
)
def test_python_without_start_up_code_is_not_promised_it(options, is_hooked):
    record = run_record()
    record.processes[0].command = ["python3", *options.split(), "job.py"]
    assert cures.hooks_python(record, record.processes[0]) == is_hooked


@pytest.mark.parametrize(
    ("name", "words"),
    [("python3.12", "multiprocessing"), ("R", "makeCluster"), ("octave-cli", "popen2"), ("solver", "call exec")],
)
def test_advice_is_in_the_programs_language(name, words):
    record = run_record(name)
    record.processes[0].pools = [PoolUse(pool="gnu-openmp", library="libgomp.so.1", peak_threads=1)]
    runtime = Library(name="libgomp.so.1", pool="gnu-openmp", openmp="gnu")
    child = Process(pid=11, parent=10, name=name, forked=True, stale_teams=1, libraries=[runtime])
    record.processes.append(child)
    fix = faults(record)["fork-after-pool"].fix
    assert words in fix and ("Python" in fix) == name.startswith("python")


def script(folder, text):
    path = folder / "job.sh"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.heavy
@needs_two_cpus
@pytest.mark.parametrize(
    ("compiler", "setting"),
    [
        ("gcc", ""),
        ("clang", ""),
        ("clang", "export KMP_TASK_STEALING_CONSTRAINT=1"),
        ("gcc", "unset UNSPIN_PRELOAD UNSPIN_PRELOAD_FIRST"),
    ],
)
def test_the_claim_for_a_shell_script_is_what_happens(compiler, setting, tmp_path):
    job = script(tmp_path, f"{setting}\n{program(compiler=compiler)} tiny $1")
    # Beside other load, LLVM's workers would give their CPUs away and hardly spin.
    env = {"KMP_USE_YIELD": 0}
    is_promised = any(finding.cured_by_run for finding in Diagnosis(observe(job, TINY_REGIONS, env=env)).findings)
    assert is_promised == (not setting)
    assert run_with_stats(job, 20, env=env)[1]["regions"] == (20 if is_promised else 0)


@pytest.mark.heavy
@needs_two_cpus
@pytest.mark.parametrize("no_folding", [0, 1])
def test_the_flags_that_are_named_cure_it(tmp_path, no_folding):
    job = script(tmp_path, f"for i in $(seq {BUDGET.threads}); do {program()} busy {ENDLESS} & done; wait")
    env, flags = {**PASSIVE, "UNSPIN_NO_FOLDING": no_folding}, ("--workers", str(BUDGET.threads)) * no_folding
    diagnosis = Diagnosis(observe(job, env=env, **ending_all(BUDGET.threads, crowd)))
    (finding,) = (each for each in diagnosis.findings if each.rule == "oversubscribed-workers")
    assert f"`{' '.join(['unspin run', *flags])}` cures this" in diagnosis.render("markdown")
    assert finding.run_flags == flags
    arguments = shlex.split(finding.fix.splitlines()[0])[1:]
    cured = observe(UNSPIN, *arguments, env=env, **ending_all(BUDGET.threads, full_machine))
    assert cured.run.exit_code == 0 and not faults(cured)


@pytest.mark.heavy
@needs_two_cpus
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_claim_for_a_child_that_binding_confines_is_what_happens(compiler):
    command, env = (program(compiler=compiler), "parent"), {**PASSIVE, "OMP_PROC_BIND": "true"}
    options = {"env": env, "until": seen(name="sleep"), "send": signal.SIGTERM}
    finding = faults(observe(*command, **options))["narrowed-affinity"]
    child = observe(UNSPIN, "run", *command, **options).processes[-1]
    assert finding.cured_by_run == (child.start_cpus == BUDGET.logical_cpus)
