"""Runs every rule, keeps one finding for each cause, and puts the costliest first."""

import msgspec

from unspin.record.model import Record
from unspin.rules._shared import cures
from unspin.rules._shared.rule import SEVERITIES, Finding, all_rules, at_least, find_rule


def judge(record: Record) -> list[Finding]:
    findings = fold_symptoms([finding for rule in all_rules() for finding in rule.check(record)])
    return rank([_in_its_run(record, finding) for finding in findings])


def _in_its_run(record: Record, finding: Finding) -> Finding:
    """A loss of time gets its share, and says whether unspin would change how any of the pools concerned waits."""
    run, cost = record.run, finding.cost_seconds
    if run is None or finding.severity == "error":
        return finding
    wanted = run.cpu_seconds + max(run.wait_seconds, run.throttled_seconds)
    processes = [process for process in record.processes if process.pid in finding.pids]
    is_eased = bool(cost) and any(cures.eases(record, process, use) for process in processes for use in process.pools)
    return msgspec.structs.replace(
        finding,
        cost_share=min(cost / wanted, 1.0) if cost is not None and wanted else None,
        eased_by_run=is_eased and not finding.cured_by_run,
    )


def fold_symptoms(findings: list[Finding]) -> list[Finding]:
    """Drops each finding that another explains, and names it in that one."""
    causes = [finding for finding in findings if not any(_explains(other, finding) for other in findings)]
    folded = []
    for cause in causes:
        symptoms = [finding for finding in findings if _explains(cause, finding)]
        for symptom in symptoms:
            symptoms += [finding for finding in findings if _explains(symptom, finding) and finding not in symptoms]
        # They measure the same lost time in different ways, so it is not added up.
        costs = [finding.cost_seconds for finding in (cause, *symptoms) if finding.cost_seconds is not None]
        names = tuple(sorted({finding.rule for finding in symptoms}))
        folded.append(msgspec.structs.replace(cause, symptoms=names, cost_seconds=max(costs, default=None)))
    return folded


def _explains(cause: Finding, symptom: Finding) -> bool:
    return (
        symptom.rule in find_rule(cause.rule).explains
        and at_least(cause.severity, symptom.severity)
        # What one command cures is not hidden behind what it does not.
        and (cause.cured_by_run or not symptom.cured_by_run)
        and (not cause.pids or set(symptom.pids) <= set(cause.pids))
    )


def rank(findings: list[Finding]) -> list[Finding]:
    """Hangs, crashes and wrong results come before any loss of time; within a severity, cost decides."""
    return sorted(
        findings, key=lambda found: (SEVERITIES.index(found.severity), -(found.cost_seconds or 0), found.rule)
    )
