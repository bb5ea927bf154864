"""Judges all of a run's results against those of the reference runs."""

from collections.abc import Sequence

from unspin.experiments.results.array_files import DAMAGE
from unspin.experiments.results.arrays import compare_arrays
from unspin.experiments.results.model import Difference, Judgement, Knowledge, Part, Results
from unspin.experiments.results.nans import compare_nans
from unspin.experiments.results.text import TextComparison
from unspin.experiments.results.timings import Pace

ARRAY_KINDS = ("npy", "npz", "safetensors")
# Only output that passed the size limit has these.
_OVERFLOW_KINDS = ("log-end", "unkept")


def judge(
    references: Sequence[Results], candidate: Results, knowledge: Knowledge, pace: Pace | None = None
) -> Judgement:
    judgement = Judgement()
    text = TextComparison(knowledge, pace, judgement)
    for key, known in {**references[0], **candidate}.items():
        peers = [results[key] for results in references if key in results]
        found = candidate.get(key)
        witnesses = [(each[key], sizes) for each, sizes in knowledge.witnesses if key in each]
        if found is None or not peers:
            if known.kind not in _OVERFLOW_KINDS:
                states = ("written", "not written") if peers else ("not written", "written")
                is_steady = len(peers) in (0, len(references))
                judgement.add("wrong" if is_steady else "varies", "missing", Difference(known.name, *states))
        elif found.kind == "nans":
            compare_nans(peers, found, judgement)
        elif found.kind == "unkept":
            _compare_unkept(peers, found, judgement)
        elif found.kind == "opaque" or any(peer.kind != found.kind for peer in peers):
            _compare_digests(peers, found, judgement)
        elif found.kind in ARRAY_KINDS:
            try:
                compare_arrays(peers, found, [part for part, _ in witnesses], knowledge.tolerance, judgement)
            except DAMAGE as error:
                judgement.add("wrong", "missing", Difference(found.name, "readable arrays", str(error)))
        else:
            text.compare(peers, found, witnesses)
    if judgement.verdict == "identical" and judgement.results_vary:
        judgement.verdict = "varies"
    return judgement


def _compare_digests(peers: list[Part], found: Part, judgement: Judgement) -> None:
    difference = Difference(found.name, f"SHA-256 {peers[0].digest[:16]}", f"SHA-256 {found.digest[:16]}")
    if len({peer.digest for peer in peers}) > 1:
        judgement.add("varies", "digest", difference)
        judgement.ignore(found.name, "", "", "varied")
        return
    judgement.values_compared += 1
    if found.digest != peers[0].digest:
        judgement.add("wrong", "digest", difference)


def _compare_unkept(peers: list[Part], found: Part, judgement: Judgement) -> None:
    """The middle of a long output is known only by its digest, so nothing can show a change there to be harmless."""
    is_steady = len({peer.digest for peer in peers}) == 1
    if is_steady and found.digest == peers[0].digest:
        return
    if is_steady and not judgement.is_wrong and not found.open_ended:
        judgement.add("wrong", "digest", Difference(f"the middle of {found.name}", "the same bytes", "other bytes"))
    else:
        judgement.note("only the start and end of a long output were compared (see --check)", found.name)
