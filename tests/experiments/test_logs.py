import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.experiments.helpers import judge_logs

# Each line twice: as one run printed it, and as a faster run did.
pytestmark = pytest.mark.usefixtures("fixed_time_of_day")
SAME_RESULT = [
    ("step 10 | loss 0.6931 | dt 512.3ms | 1,204.5 tok/s", "step 10 | loss 0.6931 | dt 1.2s | 98.1 tok/s"),
    ("loss 0.6931 tok/s 900", "loss 0.6931 tok/s 1400"),
    ("loss: 0.6931 eta 0:03:11", "loss: 0.6931 eta 0:00:41"),
    ("loss=0.6931 samples_per_second=88.1", "loss=0.6931 samples_per_second=170"),
    ("loss 0.6931 after 1m 12s", "loss 0.6931 after 48s"),
    (
        "\r 50%|█████     | 1/2 [00:01<00:01, 1.0it/s, loss=0.9]"
        "\r100%|██████████| 2/2 [01:02<00:00, 31.02s/it, loss=0.6931]",
        "\r  0%|          | 0/2 [00:00<?, ?it/s]\r100%|██████████| 2/2 [00:00<00:00, 31.5it/s, loss=0.6931]",
    ),
    ("\r 30%|███   | 3/10 [00:01<00:02, 3.0it/s]loss 0.6931", "\r  0%|   | 0/10 [00:00<?, ?it/s]loss 0.6931"),
    (
        " 9/20 [====>.....] - ETA: 1s - loss: 0.8\n20/20 [==========] - 2s 95ms/step - loss: 0.6931",
        "20/20 [==========] - 0s 9ms/step - loss: 0.6931",
    ),
    (
        "\x1b[1m20/20\x1b[0m ━━━━━━━━ 2s 9ms/step - loss: 0.6931",
        "\x1b[1m20/20\x1b[0m ━━━━━━━━ 0s 800us/step - loss: 0.6931",
    ),
    (
        "\r\x1b[2KEpoch 0 ━━╸━━━ 2/6 0:00:01 9.1it/s loss: 0.9\n    acc: 0.531"
        "\r\x1b[2K\x1b[1A\x1b[2KEpoch 0 ━━━━╸━ 4/6 0:00:02 9.3it/s loss: 0.8\n    acc: 0.547"
        "\r\x1b[2K\x1b[1A\x1b[2KEpoch 0 ━━━━━━ 6/6 0:00:03 9.2it/s loss: 0.6931\n    acc: 0.578",
        "\r\x1b[2KEpoch 0 ━━━━━╸ 5/6 0:00:00 31.0it/s loss: 0.7\n    acc: 0.562"
        "\r\x1b[2K\x1b[1A\x1b[2KEpoch 0 ━━━━━━ 6/6 0:00:00 30.2it/s loss: 0.6931\n    acc: 0.578",
    ),
    (
        "[LightGBM] [Info] Auto-choosing row-wise multi-threading, the overhead of testing was 0.001 seconds.\n"
        "You can set `force_row_wise=true` to remove the overhead.\n"
        "And if memory is not enough, you can set `force_col_wise=true`.\nloss 0.6931",
        "[LightGBM] [Info] Auto-choosing col-wise multi-threading, the overhead of testing was 0.002 seconds.\n"
        "You can set `force_col_wise=true` to remove the overhead.\nloss 0.6931",
    ),
]


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S,123", "I0304 %H:%M:%S.123456", "[%H:%M]", "%Y%m%d_%H%M", "%s"])
def test_a_time_is_a_result_unless_it_is_that_of_the_run(form):
    def logs(*ages):
        return [time.strftime(f"{form} loss 0.5", time.localtime(time.time() - age)) for age in ages]

    assert judge_logs(*logs(60, 60, 0)).verdict == "identical"
    assert judge_logs(*logs(10_000, 10_000, 20_000)).is_wrong


@pytest.mark.parametrize(("slow", "fast"), SAME_RESULT)
def test_timings_are_no_difference_and_the_loss_beside_them_is_one(slow, fast):
    same = judge_logs(slow, slow, fast)
    assert (same.verdict, same.is_checked) == ("identical", True)
    changed = judge_logs(slow, slow, fast.replace("0.6931", "0.7420"))
    assert changed.verdict == "wrong"
    assert "0.7420" in changed.difference.found


@pytest.mark.parametrize(
    ("expected", "found", "verdict"),
    [
        ("0.69314718", "0.69314724", "rounding drift"),
        ("0.0012", "0.0013", "rounding drift"),
        ("1.2e-7", "2.4e-7", "wrong"),
        ("1.550", "1.560", "rounding drift"),
        ("0.950", "0.940", "wrong"),
        ("1.50", "1.5", "identical"),
        ("0.5", "0.6", "wrong"),
        ("1e-3", "-1e-3", "wrong"),
        ("499999500000", "499999500001", "wrong"),
        ("18446744073709551615", "18446744073709551614", "wrong"),
        ("0.25", "inf", "wrong"),
        ("passed", "failed", "wrong"),
    ],
)
def test_rounding_is_told_from_change(expected, found, verdict):
    assert judge_logs(f"result {expected}\n", f"result {found}\n").verdict == verdict


def test_explicit_tolerances_replace_the_defaults():
    assert judge_logs("loss 1.00", "loss 1.04", rtol=0.05).verdict == "rounding drift"
    assert judge_logs("loss 1.00", "loss 1.04", atol=0.03).verdict == "wrong"
    assert judge_logs("loss 0.69314718", "loss 0.69314724", rtol=0).verdict == "wrong"


def losses(*values):
    return "".join(f"epoch {epoch} loss {value}\n" for epoch, value in enumerate(values))


def test_drift_may_grow_step_by_step_but_not_jump():
    reference = losses(*[1.25] * 6)
    grown = judge_logs(reference, losses(1.2500001, 1.250001, 1.25001, 1.2501, 1.252, 1.27))
    assert (grown.verdict, grown.difference.where) == ("rounding drift", "log, line 1")
    jumped = judge_logs(reference, losses(1.2500001, 1.2500001, 1.2500002, 1.2500001, 1.33, 1.33))
    assert (jumped.verdict, jumped.difference.where) == ("wrong", "log, line 5")


def test_half_a_percent_is_drift_only_late_in_a_series():
    assert judge_logs(losses(2.3101, 1.1664), losses(2.3101, 1.1689)).verdict == "rounding drift"
    assert judge_logs(losses(2.3101, 1.1664), losses(2.3151, 1.1664)).is_wrong


def test_a_finished_bar_stands_for_a_series():
    log = "Epoch 2/2 ━━━━━━ 6/6 0:00:00 20.09it/s train_loss: 0.562\ntest_loss {}\n"
    assert judge_logs(log.format(0.5159669), log.format(0.5165762)).verdict == "rounding drift"
    assert judge_logs(log.format(0.5159669), log.format(0.53)).is_wrong


UNSEEDED = (losses(2.31, 1.42, 0.83), losses(2.28, 1.47, 0.79), losses(2.33, 1.39, 0.85))


def test_unseeded_training_varies_unless_it_goes_nan_or_stops_learning():
    assert judge_logs(*UNSEEDED, losses(2.25, 1.51, 0.74)).verdict == "varies"
    assert judge_logs(*UNSEEDED, losses(2.30, 2.30, 2.30)).verdict == "wrong"
    gone = judge_logs(*UNSEEDED, losses(2.30, "nan", "nan"))
    assert (gone.verdict, gone.cause, gone.difference.where) == ("wrong", "nan", "log, line 2")


def test_training_that_goes_nan_is_wrong_even_where_the_reference_does_too():
    assert judge_logs(losses(2.31, "nan"), losses(2.28, "nan"), losses(2.35, "nan")).cause == "nan"


def test_nan_as_a_placeholder_is_no_fault():
    log = "best inf val_loss nan\nbest 0.5 val_loss 0.5\n"
    assert judge_logs(log, log).verdict == "identical"


def test_what_varies_anyway_hides_no_steady_value_beside_it():
    references = ("run brave-owl 1.31 loss 0.6931\n", "run calm-fox 1.52 loss 0.6931\n")
    assert not judge_logs(*references, "run shy-elk 0.02 loss 0.6931\n").is_wrong
    assert judge_logs(*references, "run shy-elk 1.40 loss 0.7420\n").is_wrong


def test_output_that_is_all_noise_is_unchecked():
    assert not judge_logs("took 1.2 s\n", "took 1.3 s\n").is_checked
    assert not judge_logs("", "").is_checked


def test_missing_and_extra_lines_are_wrong():
    assert judge_logs(losses(2.0, 1.0), losses(2.0)).difference.found == "(nothing)"
    assert judge_logs(losses(2.0), losses(2.0, 1.0)).is_wrong


def test_order_is_a_result_unless_it_varies_anyway():
    lines = [f"item {item} gave {item * 7}\n" for item in range(6)]
    forward, backward, turned = "".join(lines), "".join(lines[::-1]), "".join(lines[2:] + lines[:2])
    assert judge_logs(forward, forward, backward).cause == "order"
    assert judge_logs(forward, turned, backward).verdict == "identical"
    assert judge_logs(forward, turned, backward.replace("35", "36")).is_wrong


def test_a_changed_digest_is_wrong_even_beside_a_decimal_that_drifted():
    changed = judge_logs("loss 0.6931 sha 3fa9c2d1e0b4\n", "loss 0.6932 sha 77ab01c9d2ee\n")
    assert (changed.verdict, changed.cause) == ("wrong", "digest")


@pytest.mark.parametrize(("label", "verdict"), [("pid", "identical"), ("fit_time", "identical"), ("mean", "varies")])
def test_results_are_said_to_vary_unless_only_a_measurement_does(label, verdict):
    assert judge_logs(*(f"{label} {value} loss 0.5" for value in (310, 420, 530))).verdict == verdict


def test_a_change_within_one_long_line_is_shown():
    changed = judge_logs("1," * 5_000 + "1", "1," * 5_000 + "7")
    assert changed.difference.found.endswith("1,7")


def test_a_change_far_into_a_long_log_is_found():
    values = [0.5] * 20_000
    changed = judge_logs(losses(*values), losses(*values[:-1], 0.9))
    assert changed.difference.where == "log, line 20000"


_FRAGMENTS = (
    "1",
    "0.5",
    "e",
    "d",
    "-",
    ".",
    ",",
    " ",
    "\n",
    "\r",
    "\0",
    "nan",
    "inf",
    "loss ",
    "time",
    "%|",
    "e999",
    "٣",
)
_LOGS = st.lists(st.sampled_from(_FRAGMENTS), max_size=12).map("".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None, database=None, max_examples=300)
@given(_LOGS, _LOGS, _LOGS)
def test_a_log_is_never_far_from_references_that_include_it(first, second, third):
    judge_logs(first, second, third)
    assert judge_logs(first, first).cause in (None, "nan")
