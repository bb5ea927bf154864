import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

import unspin as package
from tests.experiments.helpers import (
    ON_ONE_THREAD,
    ONCE_WATCHED,
    PROGRAMS,
    SCRIPTED_UNSPIN,
    experiment,
    is_alive,
    numbers_in,
    report_of,
    shell,
)
from tests.experiments.scripted_clock import LET_TIME_FLOW, skip
from tests.support.commands import PYTHON, clean_environment, unspin
from tests.support.waiting import wait_for
from unspin.experiments.compare import executor

UNDER_UNSPIN = "grep -q libunspin.so /proc/$$/maps"


def either(stock, under_unspin):
    return shell(f"if {UNDER_UNSPIN}; then {under_unspin}; else {stock}; fi")


def costing(stock, under_unspin, then="echo total 42"):
    """A program whose figure does not depend on the machine's load."""
    return "--metric", r"cost (\d+)", *either(f"echo cost {stock}; {then}", f"echo cost {under_unspin}; {then}")


def test_a_large_gain_takes_two_rounds():
    report = report_of("compare", *costing(900, 300))
    assert (report["answer"], report["runs"], report["results"]) == ("faster", 6, "identical")
    assert report["speedup"] == pytest.approx(3)
    assert 1 < report["interval"]["low"] < 3 < report["interval"]["high"]
    assert report["stock"]["figures"] == pytest.approx([900, 900])
    assert report["unspin"]["wall_seconds"] > 0


def test_a_loss_is_said_and_is_no_error():
    assert experiment("compare", "--maximize", *costing(900, 300)).stdout.startswith("Slower with unspin: 0.33x")


def test_a_program_that_unspin_cannot_affect_gets_no_difference_and_the_reason():
    result = experiment("compare", "--keep-threads", *costing(500, 500))
    assert result.stdout.startswith("No difference: 1.00x")
    assert "nothing to act on" in result.stdout
    assert "Recommendation: you need nothing" in result.stdout.split("\n\n")[-1]
    assert "in all" in result.stderr
    assert "Imports" not in result.stdout


def test_copies_run_together_and_their_throughput_adds_up():
    report = report_of("compare", "--copies", 2, "--maximize", *costing(100, 400, "echo {copy} >> copies"))
    assert report["unspin"]["figure"] == pytest.approx(800)
    assert sorted(numbers_in("copies")) == [0] * 6 + [1] * 6


def test_it_says_what_the_runtime_did(harmonic_sum):
    report = report_of("compare", "--keep-threads", *costing(900, 300, harmonic_sum), env={"OMP_NUM_THREADS": 2})
    assert (report["actions"]["regions"], report["actions"]["count_changed"]) == (1, False)
    assert report["results"] == "identical"
    assert "threads that wait" in report["explanation"]


def test_the_nearest_config_applies_and_its_count_is_reported(harmonic_sum):
    Path("unspin.toml").write_text("threads = 7\n")
    command = costing(900, 300, harmonic_sum)
    report = report_of("compare", *command)
    assert report["actions"]["count_changed"] is True
    assert "7 threads" in report["actions"]["count_reason"]
    assert report["results"] == "rounding drift"
    assert "7 threads" not in report_of("compare", "--no-config", *command)["actions"]["count_reason"]


@pytest.mark.parametrize(
    ("under_unspin", "cause"),
    [("echo cost 3; echo total 41", "whole-number"), ("exit 3", "crash"), ("echo total 42", "missing")],
)
def test_other_results_under_unspin_are_wrong(under_unspin, cause):
    report = report_of(
        "compare", "--metric", r"cost (\d+)", *either("echo cost 9; echo total 42", under_unspin), status=1
    )
    assert (report["results"], report["judgement"]["cause"]) == ("wrong", cause)


@pytest.mark.parametrize("output_format", ["text", "markdown", "html"])
def test_a_crash_under_unspin_shows_in_every_format(output_format):
    result = experiment("compare", "--format", output_format, *either("echo 1", "exit 3"), check=False)
    assert result.returncode == 1
    assert "exited with status 3" in result.stdout


def test_results_that_vary_anyway_are_not_wrong():
    assert (
        report_of("compare", *costing(900, 300, 'echo >> runs; echo "loss 1.0$(wc -l < runs)"'))["results"] == "varies"
    )


def test_checked_files_are_compared():
    command = either("echo cost 9; echo 1.5 > out.csv", "echo cost 3; echo 2.5 > out.csv")
    report = report_of("compare", "--metric", r"cost (\d+)", "--check-file", "out.csv", *command, status=1)
    assert "out.csv" in report["judgement"]["difference"]["where"]


def test_a_server_is_judged_by_its_client_and_is_ended():
    client = (
        "import http.client as h; c = h.HTTPConnection('127.0.0.1', int(open('port').read())); c.request('GET', '/')"
    )
    load = f"{PYTHON} -S -c \"{client}; print(c.getresponse().read().decode()); print('cost 5')\""
    options = "--ready", "listening", "--load", load, "--metric", r"cost (\d+)", "--keep-threads"
    report = report_of("compare", *options, "--", PYTHON, PROGRAMS / "server.py")
    assert (report["answer"], report["results"]) == ("no difference", "identical")
    assert not any(map(is_alive, numbers_in("pids")))


def test_the_time_limit_ends_it_with_what_was_measured():
    script = f'echo >> runs; if [ "$(wc -l < runs)" -gt 2 ]; then {skip(6)}; sleep 100; fi; echo total 42'
    report = report_of("compare", "--time-limit", 5, *shell(script))
    assert (report["ending"], report["pairs"], report["answer"]) == ("time limit", 1, "no difference")
    assert report["interval"] is None
    assert report["unclear"] and "--time-limit" in report["to_settle"]


def test_an_interrupt_reports_the_pairs_so_far():
    script = f'{ONCE_WATCHED}; echo $$ >> pids; [ "$(wc -l < pids)" -le 2 ] || exec sleep 100; echo total 42'
    command = [*SCRIPTED_UNSPIN, "compare", "--format", "json", *shell(script)]
    with subprocess.Popen(
        command, env=clean_environment(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        wait_for(lambda: len(numbers_in("pids")) == 3)
        process.send_signal(signal.SIGTERM)
        report = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, report["ending"], report["pairs"]) == (130, "interrupted", 1)
    assert not any(map(is_alive, numbers_in("pids")))


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (shell("echo no data >&2; exit 3"), {}, "exited with status 3\nno data"),
        (shell('echo >> runs; [ "$(wc -l < runs)" -le 3 ]'), {}, "a later stock run failed"),
        (("--", "no-such-program"), {}, "no-such-program"),
        (("--time-limit", 0, "true"), {}, "--time-limit takes"),
        (("--time-limit", 0.2, "sleep", 100), {}, "--time-limit ran out"),
        (("--metric", "cost", "true"), {}, "found no number"),
        (("--check", "loss", "true"), {}, "--check matched nothing"),
        (("true",), {"UNSPIN_DISABLE": 1}, "UNSPIN_DISABLE is set"),
    ],
)
def test_a_failing_command_or_a_mistake_exits_2(arguments, env, message):
    result = unspin("compare", *arguments, env=env, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_reports_keep_text_as_text_and_markdown_is_safe_to_paste(on_scripted_clock):
    _, *command = either("echo cost 9; echo secret 1", "echo cost 3; echo secret 2")
    command.append("<script>alert(1)</script>")
    report = package.compare(command, metric=r"cost (\d+)", environ=clean_environment())
    assert isinstance(report, package.CompareReport)
    page, markdown = report.render("html"), report.render("markdown")
    assert "alert(1)" in page
    assert "<script" not in page
    assert page.count("<circle") == 6
    assert "3.00x" in markdown
    assert "| unspin run |" in markdown
    assert "secret" not in markdown
    assert "alert" not in markdown
    assert json.loads(report.render("json")) == report.to_dict()


IMPORTING = f"""if True:
    import os
    os.system({skip(0.8)!r})
    import msgspec
    print("go")
    os.system({f"{skip(0.4)}; {skip(0.4)}"!r})"""
ONLY_AT_FIRST = 'if [ -e ran ]; then echo go; else touch ran; "$@"; fi; echo total 42'
SLOW_AT_FIRST = (*shell(ONLY_AT_FIRST), "sh", PYTHON, "-c", IMPORTING)


@pytest.mark.parametrize("command", [("compare", "--no-one-thread"), ("verify", "--quick"), ("tune",)], ids=str)
def test_long_imports_get_a_hint(command):
    result = experiment(*command, *SLOW_AT_FIRST)
    assert "imports took" in result.stderr
    assert "--ready REGEX" in " ".join(result.stdout.split())


def test_imports_that_are_left_out_get_no_hint():
    report = report_of("verify", "--quick", "--ready", "go", *SLOW_AT_FIRST)
    assert report["import_seconds"] is None


def test_the_estimate_allows_for_a_small_difference_and_an_until_that_never_matches_is_named():
    progress = experiment("compare", "--until", "never", *costing(900, 300, f"{skip(0.5)}; echo total 42")).stderr
    assert "if the difference is small" in progress
    assert "no line matched --until" in progress


def three_ways(stock, under_unspin, one_thread):
    return either(f"if {ON_ONE_THREAD}; then {one_thread}; else {stock}; fi", under_unspin)


@pytest.mark.parametrize(
    ("under_unspin", "one_thread", "results", "recommendation"),
    [
        ("cost 30 sum 4", "cost 90 sum 4", "identical", "unspin"),
        ("cost 30 sum 4", "cost 10 sum 4", "identical", "one thread"),
        ("cost 30 sum 4", "cost 30 sum 4", "identical", "one thread"),
        ("cost 30 sum 4", "cost 10 sum 7", "wrong", "unspin"),
        ("cost 270 sum 4", "cost 90 sum 4", "identical", "nothing"),
    ],
)
def test_one_thread_is_measured_judged_and_recommended_on_its_merits(under_unspin, one_thread, results, recommendation):
    command = three_ways("echo cost 90 sum 4", f"echo {under_unspin}", f"echo {one_thread}")
    report = report_of("compare", "--metric", r"cost (\d+)", *command)
    assert report["one_thread"]["figure"] == pytest.approx(int(one_thread.split()[1]))
    assert (report["one_thread"]["results"], report["recommendation"]) == (results, recommendation)


def test_each_metric_has_its_own_direction_and_verdict():
    options = "--metric", r"p99 (\d+)", "--metric", r"(\d+) req/s", "--maximize", "--no-one-thread"
    report = report_of("compare", *options, *either("echo p99 10, 100 req/s, ok 7", "echo p99 40, 300 req/s, ok 7"))
    assert [(each["name"], each["answer"]) for each in report["metrics"]] == [("p99", "slower"), ("req/s", "faster")]
    assert (report["recommendation"], report["results"]) == ("trade-off", "identical")
    assert (report["one_thread"], report["runs"]) == (None, 4)


def test_a_gain_that_is_not_proved_is_unclear_and_says_what_would_settle_it(monkeypatch, on_scripted_clock):
    monkeypatch.setattr(executor, "_USUAL_ROUNDS", 2)
    monkeypatch.setattr(executor, "_USUAL_SECONDS", 0)
    report = package.compare(costing(400, 300)[3:], metric=r"cost (\d+)", environ=clean_environment())
    assert str(report).startswith("Unclear: unspin measured 1.33x")
    assert "To settle it: about 3 pairs" in str(report)


@pytest.mark.parametrize(
    ("stock", "kind"),
    [("kill -SEGV $$", "crash"), (f"echo $$ >> pids; {LET_TIME_FLOW}; cat never", "hang")],
    ids=["crash", "hang"],
)
def test_stock_that_does_not_finish_is_the_headline(stock, kind, on_scripted_clock):
    os.mkfifo("never")
    report = package.compare(three_ways(stock, "echo secret 42", "echo secret 42")[1:], environ=clean_environment())
    assert str(report).startswith(f"Stock {kind}")
    assert "secret 42" in str(report).partition("Results:")[0]
    assert "secret" not in report.render("markdown")
    assert (report.exit_code, report.answer, report.recommendation.choice) == (0, "stock fails", "unspin")
    assert not any(map(is_alive, numbers_in("pids")))


def test_a_program_that_only_waits_for_a_while_is_not_called_hung(monkeypatch):
    monkeypatch.setattr(executor, "PATIENCE_SECONDS", 1)
    pause = f"[ $(wc -l < runs) -gt 3 ] || {PYTHON} -S -c 'import select; select.select([], [], [], 3.5)'"
    command = costing(900, 300, f"echo >> runs; {pause}")[3:]
    report = package.compare(command, metric=r"cost (\d+)", one_thread=False, environ=clean_environment())
    assert report.answer == "faster"


def test_one_failure_of_stock_is_reported_and_proves_nothing():
    report = report_of("compare", *either("[ -e ran ] || { touch ran; exit 3; }; echo 1", "echo 1"))
    assert (report["stock_failure"]["failed_runs"], report["recommendation"]) == (1, "unclear")
    assert report["results"] == "identical"
