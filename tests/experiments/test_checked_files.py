import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

from tests.experiments.helpers import judge_files
from unspin.errors import UnspinError

WEIGHTS = np.random.default_rng(0).normal(size=(300, 400)).astype("f4")


def with_value(array, value):
    changed = array.copy(order="K")
    changed[250, 7] = value
    return changed


def npy(array):
    return lambda name: np.save(name, array)


def safetensors(dtype, shape, data):
    entry = {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "layer.weight": entry}).encode()
    return struct.pack("<Q", len(header)) + header + data


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f8", "<c8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_drift_is_sized_and_a_wrong_element_is_located(dtype, order):
    array = WEIGHTS.astype(dtype, order=order)
    step = np.finfo(array.dtype).eps
    drift = judge_files("w.npy", npy(array), npy((array * (1 + step)).astype(dtype, order=order)))
    assert drift.verdict == "rounding drift"
    assert 0 < drift.size < 3 * step
    for value, cause in ((9, "number"), (np.nan, "nan")):
        wrong = judge_files("w.npy", npy(array), npy(with_value(array, value)))
        assert (wrong.verdict, wrong.cause, wrong.difference.where) == ("wrong", cause, "w.npy [250, 7]")


def test_whole_numbers_and_shapes_have_to_match():
    labels = np.arange(10**6, 10**6 + 12)
    assert judge_files("y.npy", npy(labels), npy(labels + (labels == 10**6))).is_wrong
    assert "shape (3, 4)" in judge_files("y.npy", npy(labels), npy(labels.reshape(3, 4))).difference.found


def test_nan_in_the_same_place_is_no_difference():
    array = with_value(WEIGHTS, np.nan)
    assert judge_files("w.npy", npy(array), npy(array * np.float32(1.0000002))).verdict == "rounding drift"


def test_unseeded_weights_vary_until_they_hold_nan():
    runs = [np.random.default_rng(seed).normal(size=(300, 400)) for seed in range(3)]
    assert judge_files("w.npy", *map(npy, runs)).verdict == "varies"
    assert judge_files("w.npy", *map(npy, runs[:2]), npy(with_value(runs[2], np.nan))).cause == "nan"


def test_npz_is_compared_by_content():
    def npz(save, weights):
        return lambda name: save(name, names=np.array(["a", "b"]), weights=weights)

    reference = npz(np.savez, WEIGHTS)
    assert judge_files("m.npz", reference, npz(np.savez_compressed, WEIGHTS)).verdict == "identical"
    wrong = judge_files("m.npz", reference, npz(np.savez_compressed, with_value(WEIGHTS, 9)))
    assert wrong.difference.where == "m.npz, weights [250, 7]"


def test_safetensors_in_bfloat16():
    def bfloat(*values):
        return safetensors("BF16", [len(values)], b"".join(struct.pack("<f", value)[2:] for value in values))

    assert judge_files("m.safetensors", bfloat(1, 2), bfloat(1, 2.015625)).verdict == "rounding drift"
    wrong = judge_files("m.safetensors", bfloat(1, 2), bfloat(1, 3)).difference
    assert (wrong.where, wrong.expected, wrong.found) == ("m.safetensors, layer.weight [1]", "2.0", "3.0")


def test_a_checkpoint_may_drift_all_over_but_not_by_a_factor_or_in_one_place():
    def checkpoint(weights):
        return safetensors("F32", weights.shape, weights.astype("<f4").tobytes())

    def verdict(weights):
        return judge_files("m.safetensors", checkpoint(WEIGHTS), checkpoint(weights)).verdict

    assert verdict(WEIGHTS + np.random.default_rng(1).normal(0, 0.003, WEIGHTS.shape)) == "rounding drift"
    assert verdict(WEIGHTS * 1.01) == verdict(with_value(WEIGHTS, WEIGHTS[250, 7] + 0.02)) == "wrong"


@pytest.mark.parametrize(
    ("expected", "found", "cause"),
    [
        ([1.602e-19], [-8e-19], "near-zero"),
        ([1, 2, 3, 1.602e-19], [1, 2, 3, -8e-19], "near-zero"),
        ([*range(1, 99), 1.602e-19], [*np.arange(1, 99) * (1 + 1e-15), -8e-19], "near-zero"),
        ([1e6, 2e6, 0.5], [1e6, 2e6, 400], "number"),
        ([1e6, 2e6, 0.5], [1e6 + 1, 2e6 + 1, -0.5], "near-zero"),
    ],
)
def test_an_element_is_not_excused_by_being_small(expected, found, cause):
    judgement = judge_files("v.npy", npy(np.array(expected, "f8")), npy(np.array(found, "f8")))
    assert (judgement.verdict, judgement.cause) == ("wrong", cause)
    assert judgement.difference.where == f"v.npy [{len(found) - 1}]"


def test_a_product_summed_in_another_order_drifts_even_where_it_cancels():
    product = (WEIGHTS[:, :200] @ WEIGHTS[:200]) + (WEIGHTS[:, 200:300] @ WEIGHTS[200:])
    other = (WEIGHTS[:, :300].astype("f8") @ WEIGHTS).astype("f4")
    product[0, 0], other[0, 0] = 1e-6, -1e-6
    assert judge_files("p.npy", npy(product), npy(other)).verdict == "rounding drift"


def test_a_random_element_excuses_no_other():
    runs = [npy(np.array([wall, 0.95])) for wall in (1.3, 1.9, 1.1)]
    assert judge_files("r.npy", *runs, npy(np.array([1.6, 0.95]))).verdict == "varies"
    assert judge_files("r.npy", *runs, npy(np.array([1.6, 0.87]))).difference.where == "r.npy [1]"


def test_a_few_scalars_are_no_checkpoint():
    def npz(energy):
        return lambda name: np.savez(name, energy=[energy], mass=[2.0])

    assert judge_files("r.npz", npz(1.0), npz(1.03)).is_wrong


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
@pytest.mark.parametrize("name", ["out.csv", "out.txt", "out.json"])
def test_a_file_as_powershell_saves_it_is_read(name, encoding):
    form = '{"größe": @}\r\n' if name.endswith("json") else '"größe","n"\r\n"@","1"\r\n'
    first, close, far = (form.replace("@", value).encode(encoding) for value in ("2.5000001", "2.5000002", "9.5"))
    assert judge_files(name, first, close).verdict == "rounding drift"
    assert judge_files(name, first, far).difference.values == ("2.5000001", "9.5")


def test_a_cell_of_any_usual_length_is_compared_to_its_end():
    table = 'id,embedding\n1,"' + "0.123456789012345, " * 8000 + '@"\n'
    judgement = judge_files("e.csv", table.replace("@", "0.5"), table.replace("@", "0.7"))
    assert judgement.difference.values == ("0.5", "0.7")


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_pickles_are_compared_without_being_loaded():
    objects = [np.array([LeavesAMark(), number], dtype=object) for number in (1, 2)]
    assert judge_files("o.npy", *map(npy, objects)).cause == "digest"
    assert judge_files("o.pkl", *map(pickle.dumps, objects)).cause == "digest"
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [("w.npy", b"not an array"), ("w.npz", b""), ("w.safetensors", safetensors("F32", [4], bytes(16))[:-3])],
)
def test_a_damaged_array_file_is_named(name, content):
    with pytest.raises(UnspinError, match=f"{name} is not a readable"):
        judge_files(name, content, content)


@pytest.mark.parametrize(
    "table",
    [
        "epoch,loss,epoch_ms\n1,{loss}.6931,{time}\n",
        '\ufeff"epoch","loss","Time (s)"\r\n"1","{loss}.6931","{time}"\r\n\r\n',
        "Results\n\nepoch;loss;seconds\n1;{loss},6931;{time}\n",
        "epoch\tloss\telapsed_s\r1\t{loss}.6931\t{time}\r",
    ],
)
def test_csv_ignores_a_column_with_a_unit_of_time_and_no_other(table):
    reference = table.format(loss=0, time=12)
    assert judge_files("m.csv", reference, table.format(loss=0, time=7)).verdict == "identical"
    assert judge_files("m.csv", reference, reference.replace("6931", "69311")).verdict == "rounding drift"
    assert judge_files("m.csv", reference, table.format(loss=1, time=12)).is_wrong


def test_json_is_compared_by_key():
    reference = '{"history": [{"loss": 0.9}, {"loss": 0.5}], "total_seconds": 3.5}'
    assert (
        judge_files("m.json", reference, '{"total_seconds":1,"history":[{"loss":0.9},{"loss":0.5}]}').verdict
        == "identical"
    )
    for value in ("NaN", "null"):
        wrong = judge_files("m.json", reference, reference.replace("0.5", value))
        assert (wrong.cause, wrong.difference.where) == ("nan", "m.json, history[1].loss")


def test_a_file_with_other_bytes_every_time_checks_nothing():
    assert not judge_files("m.bin", b"\0a", b"\0b", b"\0c").is_checked


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_small_change_in_an_array_needs_the_others_to_drift_as_far(dtype):
    def cause(expected, found):
        judgement = judge_files("w.npy", npy(expected.astype(dtype)), npy(found.astype(dtype)))
        return judgement.is_wrong and judgement.cause

    noise, counts = np.random.default_rng(1).normal(size=WEIGHTS.shape), np.full(WEIGHTS.shape, 1e6)
    assert not cause(WEIGHTS, WEIGHTS * (1 + 1e-4 * noise))
    assert cause(WEIGHTS, WEIGHTS * 1.0005) == "drift"
    assert cause(with_value(WEIGHTS, 2), with_value(WEIGHTS * (1 + 1e-7 * noise), 2.001)) == "drift"
    assert cause(counts, with_value(counts, 1e6 - 1)) == "drift"


def long_table(drift=0.0, factor=1.0, seed=0):
    """Long enough to be screened. Its last column is a timing, and one row in its middle is scaled by `factor`."""
    values = np.random.default_rng(0).normal(3, 1, 12_000).clip(0.1)
    values *= 1 + drift * np.random.default_rng(1).normal(size=len(values))
    values[7000] *= factor
    times = np.random.default_rng(seed).random(len(values))
    rows = (f"{index},{value:.9f},{time:.4f}\n" for index, (value, time) in enumerate(zip(values, times, strict=True)))
    return "id,score,took_ms\n" + "".join(rows)


@pytest.mark.heavy
@pytest.mark.parametrize(("drift", "factor"), [(0, 1.0005), (1e-7, 1.0005), (1e-7, np.nan), (5e-5, 2)])
def test_one_wrong_row_of_a_long_table_is_found_among_drift_and_timings(drift, factor):
    references = long_table(seed=1), long_table(seed=2)
    assert not judge_files("t.csv", *references, long_table(drift)).is_wrong
    wrong = judge_files("t.csv", *references, long_table(drift, factor))
    assert (wrong.verdict, wrong.difference.where) == ("wrong", "t.csv, line 7002")
