import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.experiments.helpers import ON_ONE_THREAD, SCRIPTED_UNSPIN, experiment, numbers_in, report_of, shell
from tests.experiments.scripted_clock import charge, skip
from tests.support.commands import clean_environment, run, unspin
from tests.support.waiting import wait_for
from unspin import native
from unspin.experiments.tune import tune
from unspin.system.budget import read_budget

pytestmark = pytest.mark.skipif(read_budget().threads < 2, reason="one CPU leaves no count to choose")

# A printed figure stands in for speed, so that no test depends on the clock.
METRIC = ("--metric", r"cost (\S+)")
FASTER_ALONE = f"if {ON_ONE_THREAD}; then echo cost 1; else echo cost 4; fi; echo total 42"


def test_a_gain_is_confirmed_saved_and_applied_by_run():
    report = report_of("tune", *METRIC, "--save", *shell(FASTER_ALONE))
    assert report["best"]["env"]["OMP_NUM_THREADS"] == "1"
    assert (report["speedup"], report["interval"]["pairs"]) == (pytest.approx(4), 2)
    assert 1 < report["interval"]["low"] < 4 < report["interval"]["high"]
    assert report["rejected"] == []
    applied = unspin("run", *shell(FASTER_ALONE))
    assert applied.stdout.startswith("cost 1")
    assert "unspin.toml" in applied.stderr
    assert not list(Path("cache/unspin/tune").iterdir())


def test_with_no_gain_you_keep_what_you_have():
    result = experiment("tune", *METRIC, "--maximize", "--save", *shell(FASTER_ALONE))
    assert result.stdout.startswith("Keep what you have")
    assert "left" in result.stderr
    assert unspin("run", *shell(FASTER_ALONE)).stdout.startswith("cost 4")


BY_HAND = "# Ours.\nthreads = 2  # agreed\n\n[env]\nKMP_BLOCKTIME = 0  # saves power\n"


@pytest.mark.parametrize("name", ["unspin.toml", "pyproject.toml"])
def test_with_no_gain_your_own_config_is_neither_changed_nor_hidden(name):
    text = "[tool.unspin]\n" + BY_HAND.replace("[env]", "[tool.unspin.env]")
    Path(name).write_text(text)
    result = experiment("tune", *METRIC, "--maximize", "--save", *shell(FASTER_ALONE))
    assert f"{name} stays as it is" in result.stderr
    assert [path.read_text() for path in Path().glob("*.toml")] == [text]


def test_a_gain_is_saved_beside_your_own_settings_even_if_the_report_is_lost():
    Path("unspin.toml").write_text(BY_HAND)
    command = (*SCRIPTED_UNSPIN, "tune", *METRIC, "--save", *shell(FASTER_ALONE))
    assert run("sh", "-c", '"$@" >/dev/full', "sh", *command, check=False).returncode == 2
    assert unspin("run", *shell(f"{FASTER_ALONE}; echo $KMP_BLOCKTIME")).stdout == "cost 1\ntotal 42\n0\n"
    assert all(line in Path("unspin.toml").read_text() for line in BY_HAND.splitlines())


def test_a_mistake_in_your_config_is_found_before_the_search():
    Path("unspin.toml").write_text("thread = 2")
    result = experiment("tune", "--save", "touch", "ran", check=False)
    assert (result.returncode, Path("unspin.toml").read_text(), Path("ran").exists()) == (2, "thread = 2", False)


def test_a_faster_wrong_candidate_is_rejected_with_its_difference():
    script = f"if {ON_ONE_THREAD}; then echo cost 1 loss 0.9; else echo cost 4 loss 0.5; fi"
    report = report_of("tune", *METRIC, *shell(script))
    assert (report["speedup"], report["best"]["env"]) == (1, {})
    (rejected,) = report["rejected"]
    assert rejected["speedup"] == pytest.approx(4)
    assert rejected["difference"]["found"] == "cost 1 loss 0.9"


def test_a_changed_digest_is_not_taken_on_trust():
    script = f"echo rate 0.01; {ON_ONE_THREAD} && echo cost 1 3fa9c2d1e0b4 || echo cost 4 77ab01c9d2ee"
    assert [each["cause"] for each in report_of("tune", *METRIC, *shell(script))["rejected"]] == ["digest"]


def test_dynamic_teams_are_called_wrong_first_and_never_picked(split_work, on_scripted_clock):
    dynamic = {"OMP_DYNAMIC": "true"}
    command = ["sh", "-c", f"{split_work} && echo cost 1"]
    report = tune(command, metric=METRIC[1], environ=clean_environment(**dynamic))
    assert str(report).startswith("Your present settings are wrong")
    found = report.to_dict()
    assert found["present"]["verdict"] == "wrong"
    assert [each["name"] for each in found["rejected"]] == ["as you run it"]
    assert {"unspin", "program"} <= {each["runtime"] for each in found["candidates"]}
    assert run(split_work, env=dynamic | found["best"]["env"]).stdout == run(split_work).stdout


def test_no_candidate_takes_cpus_away_where_another_runtime_leads(split_work):
    script = f"{split_work} && if grep -q 'lib[i]*omp' /proc/$$/maps; then echo cost 1; else echo cost 4; fi"
    report = report_of("tune", *METRIC, *shell(script))
    assert report["best"]["runtime"] in ("intel", "llvm")
    assert report["rejected"] == []


def test_dynamic_teams_are_not_kept_even_where_they_are_right_and_fastest():
    script = 'if [ "$OMP_DYNAMIC" = true ]; then echo cost 1; else echo cost 4; fi; echo total 42'
    assert (
        report_of("tune", *METRIC, *shell(script), env={"OMP_DYNAMIC": "true"})["best"]["env"]["OMP_DYNAMIC"] == "false"
    )


def test_a_variable_of_your_own_that_costs_speed_is_named():
    best = report_of("tune", *METRIC, *shell(FASTER_ALONE), env={"OMP_NUM_THREADS": 7})["best"]
    assert (best["unset"], best["threads"]) == (["OMP_NUM_THREADS"], 1)


def test_parameters_are_tuned_together_with_threads():
    script = f"echo workers={{workers}} total 42; {ON_ONE_THREAD} && echo cost $((8 / {{workers}})) || echo cost 6"
    best = report_of("tune", *METRIC, "--param", "workers=1,2", *shell(script))["best"]
    assert (best["params"], best["threads"]) == ({"workers": "2"}, 1)


def test_a_parameter_stays_text_in_a_shell_command():
    report_of("tune", *METRIC, "--param", "name=a; touch b", "--prepare", "echo {name} > seen", "echo", "cost 1")
    assert Path("seen").read_text() == "a; touch b\n"


def test_copies_run_together_and_add_up_their_throughput():
    # Each waits for the other, so one copy at a time would hang.
    script = "touch here{copy}; until [ -e here0 -a -e here1 ]; do sleep 0.01; done; echo cost 5 total {copy}"
    options = ("--copies", 2, "--maximize", "--prepare", "rm -f here?")
    assert report_of("tune", *METRIC, *options, *shell(script))["best"]["figure"] == pytest.approx(10)


def test_a_run_that_has_clearly_lost_is_stopped():
    script = f"if [ {{pace}} = slow ]; then {skip(5)}; sleep 600; fi; echo total 42"
    report = report_of("tune", "--param", "pace=quick,slow", *shell(script))
    assert {each["status"] for each in report["candidates"] if each["params"]["pace"] == "slow"} == {"stopped early"}


def test_the_cpu_objective_prefers_sleeping_to_working():
    # By the clock, sleeping is the slower.
    script = f"if [ {{way}} = sleep ]; then {skip(0.2)}; {charge(0.01)}; else {charge(0.1)}; fi; echo ok"
    report = report_of("tune", "--objective", "cpu", "--param", "way=work,sleep", *shell(script))
    assert report["best"]["params"] == {"way": "sleep"}


def test_the_time_limit_ends_even_a_first_run():
    result = unspin("tune", "--time-limit", 0.5, "sleep", 600, check=False)
    assert result.returncode == 2
    assert "--time-limit ran out" in result.stderr


def test_a_time_limit_that_allows_one_run_still_gives_a_report():
    script = f"if [ -e ran ]; then {skip(6)}; sleep 600; fi; touch ran; echo 1"
    report = report_of("tune", "--time-limit", 5, *shell(script))
    assert (report["ending"], report["speedup"], len(report["best"]["figures"])) == ("time limit", 1, 1)


def test_ctrl_c_reports_what_was_measured_and_resume_goes_on():
    script = f"echo 1 >> runs; if [ $(wc -l < runs) = 8 ]; then sleep 600; fi; {FASTER_ALONE}"
    arguments = (*METRIC, "--save", *shell(script))
    command = [*SCRIPTED_UNSPIN, "tune", *arguments]
    with subprocess.Popen(command, env=clean_environment(), stdout=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(numbers_in("runs")) == 8)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "--resume" in output
    assert "as you run it" in output
    assert not os.path.exists("unspin.toml")
    report = report_of("tune", "--resume", *arguments)
    assert report["speedup"] == pytest.approx(4)
    assert len(numbers_in("runs")) == report["runs"] + 1


def test_it_works_without_the_native_libraries(monkeypatch, on_scripted_clock):
    monkeypatch.setattr(native, "library_path", lambda name=None: None)
    report = tune(["sh", "-c", FASTER_ALONE], metric=METRIC[1], environ=clean_environment())
    assert report.best.env["OMP_NUM_THREADS"] == "1"


def test_a_value_near_zero_keeps_a_faster_setting_unsaved_until_atol_accepts_it():
    script = f"if {ON_ONE_THREAD}; then echo cost 1; echo e -8.0e-19; else echo cost 9; echo e 1.602e-19; fi"
    arguments = ("--save", "--metric", r"cost (\d+)", *shell(script))
    assert "--atol 1e-17" in " ".join(experiment("tune", *arguments).stdout.split())
    assert "threads = 1" not in "".join(path.read_text() for path in Path().glob("unspin.toml"))
    experiment("tune", "--atol", "1e-17", *arguments)
    assert "threads = 1" in Path("unspin.toml").read_text()
