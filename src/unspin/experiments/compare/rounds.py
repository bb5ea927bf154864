"""Runs rounds until the answers are clear. It knows nothing of processes, so a fake executor can test it."""

from collections.abc import Sequence
from typing import Literal, Protocol

from unspin.experiments.stopping import LEAST_GAIN, LOOKS, NEGLIGIBLE, WIDE, Pairing, in_turn, pairs_to_expect

Arm = Literal["stock", "unspin", "one_thread"]
# Each rival runs next to unspin.
ARMS: tuple[Arm, ...] = ("stock", "unspin", "one_thread")


class Executor(Protocol):
    def measure(self, arm: Arm) -> Sequence[float] | None:
        """Runs once, and returns a cost for each objective: a logarithm, lower is better. None retires the arm."""

    def has_time_for_a_round(self) -> bool: ...

    def expect(self, runs: int) -> None:
        """Hears how many more runs come before the next look."""

    def resolution(self) -> float:
        """The least difference of costs that means anything."""


class Rounds:
    """`costs` holds what is known so far, however `run` ends. A rival stops running once its answer is settled."""

    def __init__(self, executor: Executor, arms: Sequence[Arm] = ARMS) -> None:
        self._executor = executor
        self._arms = list(arms)
        self.costs: dict[Arm, list[Sequence[float]]] = {arm: [] for arm in ARMS}
        self.ran_out_of_time = False

    def run(self) -> None:
        for done in range(LOOKS[-1]):
            if done in LOOKS:
                self._arms = [arm for arm in self._arms if arm == "unspin" or not self._is_settled(arm)]
            if self._arms == ["unspin"]:
                return
            if not self._executor.has_time_for_a_round():
                self.ran_out_of_time = True
                return
            self._executor.expect(pairs_to_expect(done) * len(self._arms))
            for arm in in_turn(self._arms, done):
                if (costs := self._executor.measure(arm)) is not None:
                    self.costs[arm].append(costs)
                elif arm == "one_thread":
                    self._arms.remove(arm)
                else:
                    return

    def pairing(self, first: Arm, second: Arm, objective: int = 0) -> Pairing:
        pairs = zip(self.costs[first], self.costs[second], strict=False)
        differences = [one[objective] - other[objective] for one, other in pairs]
        return Pairing(differences, max(LEAST_GAIN, self._executor.resolution() if differences else 0))

    def _is_settled(self, rival: Arm) -> bool:
        within = NEGLIGIBLE if rival == "stock" else WIDE
        objectives = range(len(self.costs["unspin"][0]))
        return all(self.pairing(rival, "unspin", objective).is_clear(within) for objective in objectives)
