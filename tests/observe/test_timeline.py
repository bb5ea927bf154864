import pytest

from unspin.observe.ledger import Interval
from unspin.observe.timeline import MAX_SAMPLES, Timeline


def test_a_long_run_keeps_its_shape_in_a_bounded_number_of_samples():
    timeline = Timeline()
    for step in range(1, 20_001):
        timeline.add(step / 10, [Interval({"openblas" if step <= 10_000 else "main": 0.2}, wait=0.05)], threads=3)
    samples = timeline.samples()
    assert MAX_SAMPLES / 2 <= len(samples) <= MAX_SAMPLES
    assert (samples[0].cpus, samples[-1].cpus, samples[-1].time) == ({"openblas": 2.0}, {"main": 2.0}, 2000)
    assert all(sample.waiting == pytest.approx(0.5) for sample in samples)
    assert len([sample for sample in samples if sample.time <= 1000]) == pytest.approx(len(samples) / 2, rel=0.3)
