"""What to do, given a comparison."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from unspin.experiments.compare.findings import Gain, Measure, OneThread, StockFailure
from unspin.experiments.results.model import Judgement

Choice = Literal["unspin", "one thread", "nothing", "trade-off", "unclear"]
_Standing = Literal["better", "worse", "mixed", "same", "unclear"]


class Recommendation(NamedTuple):
    choice: Choice
    text: str


def recommend(
    measures: Sequence[Measure],
    judgement: Judgement,
    one_thread: OneThread | None,
    failure: StockFailure | None,
    has_acted: bool,
) -> Recommendation:
    """`has_acted` is false where unspin found nothing to change."""
    alone = one_thread if one_thread and one_thread.is_usable else None
    if failure and not judgement.is_wrong:
        if not failure.is_certain:
            return Recommendation("unclear", "unclear. One failure may be chance: compare again to see if it repeats.")
        also = " One thread finishes too, but gives up the other CPUs." * bool(alone)
        return Recommendation("unspin", f"use unspin, since stock does not finish.{also}")
    over_stock = _standing(each.over_stock for each in measures)
    over_alone = _standing(each.over_one_thread for each in measures) if alone else None
    alone_wins = bool(alone) and _standing(each.one_thread_over_stock for each in measures) == "better"
    if judgement.is_wrong:
        if alone and alone_wins:
            return _use_one_thread(alone, "It beats stock, and the results under unspin did not hold.")
        return Recommendation("unclear", "do not switch to unspin until the difference in the results is explained.")
    if alone and over_alone == "worse" and (alone_wins or over_stock in ("better", "same")):
        return _use_one_thread(alone, "It beats both stock and unspin here.")
    if over_stock == "better":
        return _after_a_gain(alone, over_alone, judgement)
    if alone and alone_wins:
        return _use_one_thread(alone, "It beats stock, which unspin was not shown to do in every respect.")
    if over_stock == "mixed":
        return Recommendation("trade-off", "it is a trade-off. unspin wins on one metric and loses on another.")
    if over_stock == "unclear" and has_acted:
        return Recommendation("unclear", "unclear, until more runs settle it.")
    doubt = " unspin was not shown to help, nor one thread." if over_stock == "unclear" and alone else ""
    return Recommendation("nothing", f"you need nothing. Keep running the program as it is.{doubt}")


def _after_a_gain(alone: OneThread | None, over_alone: _Standing | None, judgement: Judgement) -> Recommendation:
    if alone and alone.judgement and over_alone == "same":
        if judgement.verdict == "identical" and alone.judgement.verdict != "identical":
            return Recommendation("unspin", "use unspin. One thread is as good, but changes the last digits.")
        return _use_one_thread(alone, "It is as good as unspin here, and simpler.")
    if over_alone == "mixed":
        return Recommendation(
            "trade-off", "it is a trade-off. unspin beats stock, and one thread on some metrics only."
        )
    endings = {"better": " and one thread.", "unclear": ". Whether it also beats one thread is unclear."}
    return Recommendation("unspin", f"use unspin. It beats stock{endings.get(over_alone or '', '.')}")


def _use_one_thread(alone: OneThread, why: str) -> Recommendation:
    variables = " ".join(f"{name}={value}" for name, value in alone.env.items())
    return Recommendation("one thread", f"use one thread ({variables}). {why}")


def _standing(gains: Iterable[Gain]) -> _Standing:
    answers = {"unclear" if gain.is_unclear else gain.answer for gain in gains}
    if "faster" in answers:
        return "mixed" if "slower" in answers else "better"
    return "worse" if "slower" in answers else "unclear" if "unclear" in answers else "same"
