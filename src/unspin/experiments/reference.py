"""Runs that others are judged against, and the question whether the user's own settings can serve as those."""

import copy
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from unspin.catalog import COUNT_VARIABLES, POOLS
from unspin.errors import UnspinError
from unspin.experiments.results.judge import judge
from unspin.experiments.results.model import Difference, Judgement, Knowledge, Results
from unspin.experiments.results.numbers import FINE_DIGITS
from unspin.experiments.results.timings import Pace
from unspin.experiments.trial.inspection import Findings
from unspin.experiments.trial.job import compile_pattern
from unspin.experiments.trial.run import Outcome
from unspin.experiments.trial.runner import Runner
from unspin.experiments.trial.settings import Pairs, Settings, shrinking_variables, variables_in
from unspin.words import printable_lines

# What looks wrong may only vary more than a few runs showed, so the reference first grows to this many.
_THOROUGH_RUNS = 5
_REPEATABLE_RUNS = 3
# Threads that race to add up a sum may cost it this much without being a fault.
_RACE_SIZE = 0.01


class RunFailedError(UnspinError):
    """The command does not work as it is."""

    def __init__(self, outcome: Outcome, run: str = "the first run") -> None:
        super().__init__(printable_lines(f"{run} failed: {outcome.problem}\n{outcome.last_words}".rstrip()))


class Reference:
    def __init__(self, runner: Runner, settings: Settings, first: Outcome, repeats: int) -> None:
        self._runner, self.settings = runner, settings
        self.outcomes = [first]
        # Runs at other counts show what merely prints the count, and how much drift a count causes.
        self.witnesses: dict[int, Outcome] = {}
        self._judged: dict[Hashable, Judgement] = {}
        self._tuned = _patterns_of_no_result(runner.job.metrics, settings.params)
        self.extend(repeats)

    def extend(self, runs: int) -> None:
        while len(self.outcomes) < runs and self.outcomes[-1].ending == "finished":
            outcome = self._runner.kept_run(self.settings, f"repeat {len(self.outcomes)}")
            if outcome.ending == "unusable":
                raise UnspinError(f"on a repeated run, {outcome.problem}")
            self.outcomes.append(outcome)

    def judge_itself(self) -> Judgement:
        """How the runs differ from each other."""
        if self.outcomes[-1].ending != "finished":
            return failure(self.outcomes[-1])
        judgement = self.compare(self.outcomes[0], self.outcomes)
        if judgement.is_wrong and judgement.cause not in ("nan", "reference-nan"):
            judgement.verdict = "varies"
        return judgement

    def judge(self, outcome: Outcome) -> Judgement:
        if outcome.ending != "finished":
            return failure(outcome)
        judgement = self.compare(outcome, self.outcomes)
        if self._call_witness(judgement):
            return self.judge(outcome)
        if judgement.is_wrong and judgement.cause not in ("nan", "reference-nan"):
            known = len(self.outcomes)
            self.extend(_THOROUGH_RUNS)
            if len(self.outcomes) > known:
                return self.judge(outcome)
        return judgement

    def _call_witness(self, judgement: Judgement) -> bool:
        """Runs at other counts, if any are left that could explain the difference."""
        larger, is_drift = larger_count(self._runner), judgement.is_wrong and judgement.cause == "drift"
        if not self.witnesses and (is_drift or self._may_be_a_count(judgement)):
            counts = [1, larger]
        elif is_drift and larger + 2 not in self.witnesses:
            counts = [larger + 2]
        else:
            return False
        findings = self.outcomes[0].findings
        for count in counts:
            settings = at_count(self.settings, count, self._runner, findings)
            for pool in findings.pools if count > larger else ():
                settings = settings.with_env(POOLS[pool].fixed_teams)
            self.witnesses[count] = self._runner.kept_run(settings, "first", "teams")
        return True

    def _may_be_a_count(self, judgement: Judgement) -> bool:
        value = judgement.difference.values[0] if judgement.is_wrong and judgement.difference else ""
        counts = set(map(str, range(1, larger_count(self._runner) + 1)))
        return not re.search(r"\d\.\d", value) and not counts.isdisjoint(re.findall(r"\d+", value))

    def compare(self, outcome: Outcome, others: Sequence[Outcome]) -> Judgement:
        references = [other.results for other in others if other.ending == "finished"]
        # Most runs repeat an earlier one's bytes, and large results take long to compare.
        known = tuple(map(_fingerprint, references))
        key = (known if len(set(known)) > 1 else known[:2], _fingerprint(outcome.results), len(self.witnesses))
        if key not in self._judged:
            witnesses = [(run.results, {count, *run.findings.sizes.values()}) for count, run in self.witnesses.items()]
            since = min(run.started for run in (outcome, *others))
            knowledge = Knowledge(self._runner.job.tolerance, self._tuned, since, witnesses)
            longest = max(max(run.elapsed, run.cpu_seconds) for run in (outcome, *others))
            pace = Pace([run.seconds for run in others if run.ending == "finished"], outcome.seconds, longest)
            self._judged[key] = judge(references, outcome.results, knowledge, pace)
        return copy.deepcopy(self._judged[key])


def _fingerprint(results: Results) -> Hashable:
    return tuple((key, part.digest, part.open_ended) for key, part in results.items())


def failure(outcome: Outcome) -> Judgement:
    difference = Difference(outcome.problem, "", outcome.last_words.rpartition("\n")[2][:300])
    if outcome.ending == "unusable":
        return Judgement("wrong", "missing", difference=difference)
    return Judgement("wrong", "hang" if outcome.ending in ("hung", "stalled") else "crash", difference=difference)


def _patterns_of_no_result(metrics: Sequence[str], params: Pairs) -> tuple[re.Pattern[str], ...]:
    """The figure being tuned, and a parameter where the program echoes it."""
    echoes = [rf"(?i)(?<![a-z]){re.escape(name)}[\"']?\s*[=:\s]\s*([^\s,;)}}]+)" for name, _ in params]
    return tuple(compile_pattern(pattern) for pattern in (*metrics, *echoes))


@dataclass
class Baseline:
    present: Settings
    first: Outcome
    judgement: Judgement  # of the present settings
    reference: Reference | None  # None where no settings gave a result to trust
    findings: Findings
    one_thread: Outcome | None = None  # where it was run and judged against the reference


def at_count(settings: Settings, count: int, runner: Runner, findings: Findings) -> Settings:
    """With every pool that the command was seen to load sized to `count`."""
    pools = [POOLS[name] for name in findings.pools]
    own_variables = [pool.count_variables[0].name for pool in pools if not _follows_openmp(pool.name)]
    names = ["OMP_NUM_THREADS", *(name for name in own_variables if name in COUNT_VARIABLES)]
    variables = dict.fromkeys(names, str(count))
    return settings.without(variables_in(runner.environ, "count")).with_env(variables)


def present_count(runner: Runner) -> int:
    asked = POOLS["gnu-openmp"].count_from(runner.environ)
    return asked[1] if asked else runner.budget.logical_cpus or runner.budget.threads


def larger_count(runner: Runner) -> int:
    """One that a larger machine would give."""
    return max(present_count(runner), runner.budget.logical_cpus or runner.budget.threads) + 1


def _follows_openmp(pool_name: str) -> bool:
    names = [variable.name for variable in POOLS[pool_name].count_variables]
    return not names or "OMP_NUM_THREADS" in names


def establish_baseline(
    runner: Runner, present: Settings, repeats: int, vet: Callable[[Outcome], object] = lambda _: None
) -> Baseline:
    """`vet` sees the first good run, and may raise before any more are made."""
    first = runner.kept_run(present, "first", "teams")
    if first.ending == "unusable":
        raise UnspinError(first.problem)
    shrinking = shrinking_variables(runner.environ)
    plain = present.without(shrinking)
    plain_first = runner.kept_run(plain, "first", "teams") if shrinking else first
    if plain_first.ending != "finished":
        raise RunFailedError(first if first.ending != "finished" else plain_first)
    vet(plain_first)
    reference = Reference(runner, plain, plain_first, repeats)
    baseline = Baseline(present, first, reference.judge_itself(), reference, plain_first.findings)
    _check_against_one_thread(runner, baseline, reference)
    if shrinking and baseline.reference is reference:
        baseline.judgement = reference.judge(first)
        for repeat in range(1, repeats):
            if baseline.judgement.is_wrong:
                break
            # How far a team shrinks follows the machine's load, so one right run proves little.
            if (judgement := reference.judge(runner.kept_run(present, f"repeat {repeat}"))).is_wrong:
                baseline.judgement = judgement
    return baseline


def _check_against_one_thread(runner: Runner, baseline: Baseline, reference: Reference) -> None:
    """Where the runs so far prove to be the wrong ones, replaces the reference."""
    single = at_count(reference.settings, 1, runner, baseline.findings)
    outcome = runner.kept_run(single, "first", "teams")
    if outcome.ending != "finished":
        baseline.reference, baseline.one_thread = None if baseline.judgement.is_wrong else reference, outcome
        return
    alone = Reference(runner, single, outcome, 1)
    found = reference.judge(outcome)
    # Judging may have repeated the reference, and those runs count too.
    baseline.judgement = own = reference.judge_itself() if len(reference.outcomes) > 2 else baseline.judgement
    if own.is_wrong or found.cause == "reference-nan":
        alone.extend(_REPEATABLE_RUNS)
        baseline.reference = None if alone.judge_itself().is_wrong else alone
        baseline.judgement = own if own.is_wrong else alone.compare(reference.outcomes[0], alone.outcomes)
    elif own.results_vary and (race := _race(reference, alone, larger_count(runner))):
        baseline.reference, baseline.judgement = alone, race
    elif found.is_wrong and (unset := _without_own_variables(runner, reference, alone)):
        baseline.reference, baseline.judgement = unset, unset.judge(reference.outcomes[0])
    else:
        baseline.one_thread = outcome


def _race(reference: Reference, alone: Reference, most_threads: int) -> Judgement | None:
    """A value that repeats exactly on one thread, and scatters widely on several."""
    alone.extend(2)
    judgements = [alone.judge(outcome) for outcome in reference.outcomes if outcome.ending == "finished"]
    for judgement in judgements:
        if not (judgement.is_wrong and judgement.difference and judgement.cause in ("number", "whole-number")):
            continue
        steady, found = (re.sub(r"[eE].*|\D", "", value).lstrip("0") for value in judgement.difference.values)
        sizes = [each.size or 0 if each.is_wrong else 0 for each in judgements]
        # A small whole number may be a worker's own, and a coarse timing can repeat by chance.
        if judgement.cause == "whole-number":
            is_race = len(set(sizes)) > 1 and max(int(found or 0), int(steady or 0)) >= most_threads
        else:
            is_race = max(sizes) - min(sizes) > _RACE_SIZE and len(steady) >= FINE_DIGITS
        if is_race:
            judgement.note("one thread repeats exactly and several do not, which suggests a race")
            return judgement
    return None


def _without_own_variables(runner: Runner, reference: Reference, alone: Reference) -> Reference | None:
    """The defaults, where they agree with one thread and so outvote the user's variables."""
    settings = reference.settings.without(variables_in(runner.environ, "count", "wait", "binding"))
    if settings == reference.settings:
        return None
    outcome = runner.kept_run(settings, "first", "teams")
    if outcome.ending != "finished" or alone.judge(outcome).is_wrong:
        return None
    defaults = Reference(runner, settings, outcome, _REPEATABLE_RUNS)
    return defaults if defaults.judge(reference.outcomes[0]).is_wrong else None
