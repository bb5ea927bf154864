import shlex
from pathlib import Path

import pytest

from tests.experiments.helpers import (
    ON_ONE_THREAD,
    PROGRAMS,
    checks_of,
    experiment,
    is_alive,
    numbers_in,
    report_of,
    shell,
)
from tests.experiments.scripted_clock import skip
from tests.support.commands import PYTHON, clean_environment, run
from unspin import native
from unspin.experiments.verify import verify

# Counts its runs in a file, so that it "varies" in the same way every time.
NEXT_RUN = "echo 1 >> runs; run=$(($(wc -l < runs)));"


def test_a_program_that_counts_on_its_team_is_fragile(split_work):
    report = report_of("verify", split_work)
    checks = checks_of(report)
    assert (report["conclusion"], report["present"]["verdict"]) == ("fragile", "identical")
    for name in ("dynamic teams", "team limit"):
        assert checks[name]["verdict"] == "wrong"
        assert "shrank" in checks[name]["evidence"]
    assert checks["team limit"]["difference"]["expected"] == run(split_work).stdout.strip()
    assert checks["unspin's runtime"]["verdict"] == "identical"
    assert experiment("verify", "--strict", split_work, check=False).returncode == 1
    assert not list(Path("scratch").iterdir())


def test_with_dynamic_teams_it_is_wrong_as_you_run_it(split_work):
    result = experiment("verify", split_work, env={"OMP_DYNAMIC": "true"}, check=False)
    assert result.returncode == 1
    assert result.stdout.startswith("Wrong as you run it")
    assert "many times" in result.stderr


def test_a_sound_program_drifts_under_teams_that_really_shrank(harmonic_sum):
    report = report_of("verify", "--strict", harmonic_sum, env={"OMP_NUM_THREADS": 2})
    checks = checks_of(report)
    assert checks["1 thread"]["verdict"] == checks["team limit"]["verdict"] == "rounding drift"
    assert 0 < checks["1 thread"]["size"] < 1e-12
    assert "shrank" in checks["dynamic teams"]["evidence"]
    assert checks["1 thread"]["evidence"] == "GNU OpenMP had 1"
    assert "unspin run --threads 2" in report["advice"]


def test_a_count_that_a_pool_did_not_take_is_not_exercised():
    program = "import numpy as np; a = np.ones((400, 400)); print((a @ a).sum())"
    report = report_of("verify", "--repeats", 2, PYTHON, "-c", program)
    *_, largest = (check for check in report["checks"] if check["name"].endswith("threads"))
    assert largest["verdict"] == "not exercised"
    assert largest["evidence"].startswith("OpenBLAS had")
    assert checks_of(report)["1 thread"]["evidence"] == "OpenBLAS had 1"


def test_without_teams_nothing_is_claimed_of_them():
    verdicts = {name: check["verdict"] for name, check in checks_of(report_of("verify", "echo", "42")).items()}
    assert verdicts["1 thread"] == "identical"
    assert verdicts["dynamic teams"] == verdicts["team limit"] == verdicts["unspin's runtime"] == "not exercised"


def test_it_works_without_the_native_libraries(split_work, harmonic_sum, monkeypatch, on_scripted_clock):
    monkeypatch.setattr(native, "library_path", lambda name=None: None)
    assert verify([str(split_work)], environ=clean_environment()).conclusion == "fragile"
    checks = {check.name: check for check in verify([str(harmonic_sum)], environ=clean_environment()).checks}
    assert "without its native library" in checks["team limit"].not_exercised
    assert checks["unspin's runtime"].verdict == "not exercised"


def test_pytorch_training_with_a_real_log_is_rounding_drift():
    report = report_of("verify", "--quick", PYTHON, PROGRAMS / "training.py", timeout=280)
    assert report["present"]["verdict"] == "identical"
    agreeing = ("identical", "not exercised")  # MKL holds PyTorch to the cores
    drifted = [check for check in report["checks"] if "thread" in check["name"] and check["verdict"] not in agreeing]
    assert {check["verdict"] for check in drifted} == {"rounding drift"}
    assert "loss" in drifted[0]["difference"]["found"]


def test_unseeded_training_that_goes_nan_is_wrong():
    script = f"{NEXT_RUN} echo loss 2.$run; if {ON_ONE_THREAD}; then echo loss 1.$run; else echo loss nan; fi"
    report = report_of("verify", *shell(script), status=1)
    assert report["present"]["cause"] == "nan"


def test_unseeded_training_varies():
    assert report_of("verify", "--strict", *shell(f"{NEXT_RUN} echo loss 2.$((run * 3 % 7))"))["conclusion"] == "varies"


def test_a_total_that_scatters_only_on_several_threads_is_wrong():
    script = f"{NEXT_RUN} if {ON_ONE_THREAD}; then echo 1000; else echo $((900 + run)); fi"
    assert "race" in report_of("verify", *shell(script), status=1)["present"]["notes"][0]


def test_a_count_of_your_own_is_outvoted_by_the_default_and_one_thread():
    script = 'if [ "$OMP_NUM_THREADS" = 5 ]; then echo 7; else echo 8; fi'
    report = report_of("verify", *shell(script), env={"OMP_NUM_THREADS": 5}, status=1)
    assert report["reference"] == "yours without OMP_NUM_THREADS"


def test_a_crash_under_another_count_is_fragile():
    check = checks_of(report_of("verify", *shell(f"if {ON_ONE_THREAD}; then kill -SEGV $$; fi; echo 1")))["1 thread"]
    assert check["cause"] == "crash"
    assert "SIGSEGV" in check["difference"]["where"]


def test_output_that_is_all_timings_is_unchecked():
    assert experiment("verify", *shell("echo took 0.$$ s")).stdout.startswith("The result is unchecked")


def test_check_narrows_the_result_to_its_matches_on_either_stream():
    script = "echo setting 0.$OMP_NUM_THREADS; echo loss 0.25 >&2"
    assert report_of("verify", *shell(script))["conclusion"] == "fragile"
    assert report_of("verify", "--check", r"loss (\S+)", *shell(script))["conclusion"] == "identical"


def test_a_checked_file_is_compared_and_prepare_resets_it():
    script = f"if {ON_ONE_THREAD}; then echo 0.9; else echo 0.5; fi >> out.txt"
    report = report_of("verify", "--check-file", "out.*", "--prepare", "rm -f out.txt", *shell(script))
    assert report["present"]["verdict"] == "identical"
    assert checks_of(report)["1 thread"]["difference"] == {
        "where": "out.txt, line 1",
        "expected": "0.5",
        "found": "0.9",
    }


def test_a_checked_file_that_was_not_rewritten_is_an_error():
    result = experiment("verify", "--check-file", "out.txt", *shell("test -e out.txt || echo 1 > out.txt"), check=False)
    assert result.returncode == 2
    assert "did not rewrite the checked file out.txt" in result.stderr


@pytest.mark.parametrize("stop", [("--until", "^step 3 "), ("--duration", 1)])
def test_an_endless_job_is_stopped_and_compared_as_far_as_it_got(stop):
    step = f"echo step $step sum $((step * factor)); {skip(0.2)}"
    script = f"factor=1; {ON_ONE_THREAD} && factor=2; step=0; while :; do {step}; step=$((step + 1)); done"
    report = report_of("verify", "--quick", *stop, *shell(script))
    assert report["present"]["verdict"] == "identical"
    assert checks_of(report)["1 thread"]["difference"]["found"] == "step 1 sum 2"


def test_a_server_is_checked_through_its_client():
    request = "c = h.HTTPConnection('127.0.0.1', int(open('port').read())); c.request('GET', '/')"
    client = shlex.join([PYTHON, "-S", "-c", f"import http.client as h; {request}; print(c.getresponse().read())"])
    report = report_of("verify", "--quick", "--ready", "listening", "--load", client, PYTHON, PROGRAMS / "server.py")
    assert report["present"]["verdict"] == "identical"
    assert "0.25" in checks_of(report)["1 thread"]["difference"]["found"]
    assert not any(map(is_alive, numbers_in("pids")))


def test_input_from_a_file_reaches_every_run():
    Path("input").write_text("17\n")
    result = run("sh", "-c", '"$0" -m unspin verify sh -c "cat >> seen" < input', PYTHON)
    assert set(numbers_in("seen")) == {17}
    assert ["runs", str(len(numbers_in("seen")))] in map(str.split, result.stdout.splitlines())


def test_quick_tries_fewer_settings_and_still_finds_a_program_that_counts_on_its_team(split_work):
    report = report_of("verify", "--quick", "--", split_work)
    assert list(checks_of(report)) == ["1 thread", "team limit", "unspin's runtime"]
    assert report["conclusion"] == "fragile"
    assert report_of("verify", "--quick", *shell("echo total 42"))["runs"] == 5
