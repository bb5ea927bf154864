import graphlib

import pytest
from msgspec.structs import replace

from unspin.errors import UnspinError
from unspin.record.model import CpuBudget, Process, Record, Run
from unspin.rules import all_rules, find_rule, verdict
from unspin.rules._shared.measures import as_one
from unspin.rules._shared.ranking import fold_symptoms, rank
from unspin.rules._shared.rule import Finding


def finding(rule, severity="warning", cost=None, pids=(1,)):
    return Finding(rule=rule, severity=severity, summary="", cost_seconds=cost, pids=pids)


def test_every_rule_explains_itself():
    assert len(all_rules()) >= 18
    for rule in all_rules():
        assert all((rule.title, rule.what, rule.why, rule.fix, rule.source)), rule.name


def test_no_rules_explain_each_other_which_would_hide_both():
    order = graphlib.TopologicalSorter({rule.name: rule.explains for rule in all_rules()}).static_order()
    assert sorted(order) == [rule.name for rule in all_rules()]


def test_a_symptoms_own_symptoms_go_to_the_first_cause():
    (cause,) = fold_symptoms([finding("spin-waste"), finding("threads-exceed-cores"), finding("late-setting")])
    assert (cause.rule, cause.symptoms) == ("late-setting", ("spin-waste", "threads-exceed-cores"))


def test_an_unknown_rule_lists_the_known_ones():
    with pytest.raises(UnspinError, match="thread-churn"):
        find_rule("churn")


def test_errors_come_first_and_then_the_costliest():
    findings = [finding("a", cost=1), finding("b", "info", 99), finding("c", cost=5), finding("d", "error")]
    assert [found.rule for found in rank(findings)] == ["d", "c", "a", "b"]


def test_a_symptom_folds_into_its_cause_and_is_not_added_to_its_cost():
    (cause,) = fold_symptoms([finding("spin-waste", cost=3), finding("tiny-regions", cost=2)])
    assert (cause.rule, cause.symptoms, cause.cost_seconds) == ("tiny-regions", ("spin-waste",), 3)


def test_what_run_cures_is_not_hidden_behind_what_it_does_not():
    curable = replace(finding("spin-waste"), cured_by_run=True)
    assert len(fold_symptoms([curable, finding("tiny-regions")])) == 2
    merged = as_one([curable, finding("spin-waste", cost=9, pids=(2,))])
    assert [(each.pids, each.cured_by_run) for each in merged] == [((2,), False), ((1,), True)]


@pytest.mark.parametrize("cause", [finding("tiny-regions", pids=(2,)), finding("tiny-regions", "info")])
def test_a_finding_in_another_process_or_a_graver_one_stands(cause):
    assert len(fold_symptoms([finding("spin-waste"), cause])) == 2


@pytest.mark.parametrize(
    ("cpu", "wait", "words"), [(10, 0, "no pool got"), (0.1, 0, "slept"), (5, 5, "waited for CPUs")]
)
def test_the_verdict_says_what_the_program_did_instead(cpu, wait, words):
    run = Run(seconds=10, cpu_seconds=cpu, wait_seconds=wait)
    text = verdict(Record(run=run, processes=[Process(pid=1)], budget=CpuBudget(threads=4)), [])
    assert text.startswith("Threads are not the problem")
    assert words in text
