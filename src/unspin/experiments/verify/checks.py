"""Runs the command under each setting that can change results."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from unspin.errors import UnspinError
from unspin.experiments.reference import Baseline, Reference, at_count, establish_baseline, larger_count, present_count
from unspin.experiments.results.model import Judgement
from unspin.experiments.trial.inspection import Findings
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.run import Outcome
from unspin.experiments.trial.runner import Look, Progress, Runner, present_environment
from unspin.experiments.trial.settings import Settings, count_threads
from unspin.experiments.verify.report import Check, VerifyReport
from unspin.experiments.verify.sizes import read_back
from unspin.plan.config import OUR_RUNTIME
from unspin.plan.environment import DISABLE
from unspin.record.variables import threading_variables

DEFAULT_REPEATS = 3
_OTHER_SETTINGS = 6
_QUICK_REPEATS = 2
_QUICK_SETTINGS = 3


def verify(
    command: Sequence[str],
    *,
    check_files: Sequence[str] = (),
    checks: Sequence[str] = (),
    rtol: float | None = None,
    atol: float | None = None,
    until: str | None = None,
    duration: float | None = None,
    timeout: float | None = None,
    prepare: str | None = None,
    ready: str | None = None,
    load: str | None = None,
    repeats: int = DEFAULT_REPEATS,
    quick: bool = False,
    stdin: str = os.devnull,
    environ: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> VerifyReport:
    """Runs `command` many times, and says under which threading settings its results change.

    The keywords are the options of `unspin verify`. A command that fails as it is raises UnspinError.
    """
    if repeats < 2:
        raise UnspinError("--repeats has to be 2 or more: one run cannot show what varies anyway")
    if quick and repeats == DEFAULT_REPEATS:
        repeats = _QUICK_REPEATS
    job = Job(command, check_files, checks, rtol, atol, until, duration, timeout, prepare, ready, load, stdin=stdin)
    environ = present_environment(environ)
    with tempfile.TemporaryDirectory(prefix="unspin-") as folder:
        runner = Runner(job, environ, folder, progress or Progress())
        runner.planned_runs = repeats + (_QUICK_SETTINGS if quick else _OTHER_SETTINGS)
        runner.progress.announce(f"verify runs the command many times (about {runner.planned_runs})")
        baseline = establish_baseline(runner, Settings(), repeats)
        reference = baseline.reference
        present = Check("as you run it", threading_variables(environ), baseline.judgement)
        present.evidence = _shrinkage(baseline.first.findings)
        described = reference.settings.describe() if reference else None
        report = VerifyReport(list(command), present, described, [], baseline.findings.pools, runner.runs)
        report.is_quick, report.import_seconds, report.threads = quick, runner.import_seconds, present_count(runner)
        try:
            for check in _Checks(runner, baseline, reference).run(quick) if reference else ():
                report.checks.append(check)
        except KeyboardInterrupt:
            report.interrupted = True
        report.runs = runner.runs
        return report


class _Checks:
    def __init__(self, runner: Runner, baseline: Baseline, reference: Reference) -> None:
        self._runner, self._baseline, self._reference = runner, baseline, reference
        self._cpus = runner.budget.logical_cpus or runner.budget.threads
        self._count = present_count(runner)
        self._plain = reference.settings

    def run(self, quick: bool) -> Iterator[Check]:
        for count in [1] if quick else self._counts():
            yield (largest := self._other_count(count))
        if self._plain.env:  # only one thread gives a result to trust, and its team cannot shrink
            return
        if not quick:  # the limit shrinks teams too, and does so on any machine
            yield self._dynamic_teams(may_oversubscribe=not largest.is_wrong)
        yield self._team_limit()
        yield self._our_runtime()

    def _counts(self) -> list[int]:
        # An odd count divides work unevenly, and one above the CPUs is what a larger machine would give.
        fewer = max(2, self._count // 2 | 1) if self._count > 3 else 2
        return sorted({1, *({fewer, min(self._cpus, 64), larger_count(self._runner)} - {self._count})})

    def _at_count(self, count: int) -> Settings:
        return at_count(self._plain, count, self._runner, self._baseline.findings)

    def _other_count(self, count: int) -> Check:
        known = (self._baseline.one_thread if count == 1 else None) or self._reference.witnesses.get(count)
        check, findings = self._check(count_threads(count), self._at_count(count), known=known)
        check.count = count
        check.evidence, obstacle = read_back(count, self._reference.outcomes[0].findings, findings)
        # A difference is one however the pools were sized, but agreement shows nothing about a size that never was.
        if obstacle and check.verdict in ("identical", "varies", "unchecked"):
            check.not_exercised = obstacle
        elif obstacle:
            check.evidence = obstacle
        return check

    def _dynamic_teams(self, may_oversubscribe: bool) -> Check:
        dynamic = {"OMP_DYNAMIC": "true"}
        check, findings = self._check("dynamic teams", self._plain.with_env(dynamic))
        if findings.regions and not findings.shrunk_regions and not check.is_wrong and may_oversubscribe:
            # On an idle machine a runtime shrinks only a team that outnumbers the CPUs.
            self._runner.planned_runs += 1
            check, findings = self._check("dynamic teams", self._at_count(self._counts()[-1]).with_env(dynamic))
        return _needing_shrinkage(check, findings)

    def _team_limit(self) -> Check:
        limit = max(1, min(self._baseline.findings.largest_team or self._count, self._count) // 2)
        return _needing_shrinkage(*self._check("team limit", self._plain.with_env({"OMP_THREAD_LIMIT": str(limit)})))

    def _our_runtime(self) -> Check:
        name = "unspin's runtime"
        settings = msgspec.structs.replace(self._plain, runtime=OUR_RUNTIME, keep_threads=True)
        plan = settings.launch(self._runner.job.command, self._runner.environ).plan
        if plan is None or not plan.runtime.path:
            return Check(name, {}, not_exercised=plan.runtime.obstacle if plan else f"{DISABLE} is set")
        check, findings = self._check(name, settings, "our-runtime")
        if findings.regions:
            check.evidence = f"regions that it ran: {findings.regions:,}"
        elif findings.counts and findings.counts.openblas_waits:
            check.evidence = f"OpenBLAS waits that it adapted: {findings.counts.openblas_waits:,}"
        elif not check.is_wrong:
            check.not_exercised = findings.blind_because or "it ran no region of this program"
        return check

    def _check(
        self, name: str, settings: Settings, look: Look = "teams", known: Outcome | None = None
    ) -> tuple[Check, Findings]:
        if known:
            return Check(name, dict(settings.env), self._judge(settings, known)), known.findings
        with self._runner.passing_run(settings, look) as outcome:
            return Check(name, dict(settings.env), self._judge(settings, outcome)), outcome.findings

    def _judge(self, settings: Settings, outcome: Outcome) -> Judgement:
        judgement = self._reference.judge(outcome)
        if judgement.verdict != "rounding drift":
            return judgement
        # Drift is a fixed other answer. A second run tells it from one that changes every time.
        self._runner.planned_runs += 1
        with self._runner.passing_run(settings) as again:
            second = self._reference.judge(again)
            if second.is_wrong:
                return second
            if self._reference.compare(again, [outcome]).verdict == "rounding drift":
                judgement.verdict = "varies"
        return judgement


def _needing_shrinkage(check: Check, findings: Findings) -> Check:
    check.evidence = _shrinkage(findings)
    if not findings.shrunk_regions and not check.is_wrong:
        seen = "no team was smaller than requested" if findings.regions else "no OpenMP region ran"
        check.not_exercised = f"team sizes cannot be seen: {findings.blind_because}" if findings.blind_because else seen
    return check


def _shrinkage(findings: Findings) -> str:
    if not findings.shrunk_regions or not findings.shrink_example:
        return ""
    requested, got = findings.shrink_example
    return f"{findings.shrunk_regions:,} of {findings.regions:,} teams shrank, one from {requested} to {got}"
