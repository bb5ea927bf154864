import json
import shutil
from pathlib import Path

import pytest

from tests.experiments import scripted_clock
from tests.support.commands import PYTHON, clean_environment, run
from unspin.errors import UnspinError
from unspin.experiments.tune import tune
from unspin.experiments.verify import verify

MARKUP = "<script>alert(1)</script> ``` [red]\x1b[2J\x07"
FORMATS = ("text", "json", "markdown", "html")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret-project")
    environ = clean_environment(API_TOKEN="secret-token", XDG_CACHE_HOME=folder)
    script = 'if [ "$1$OMP_NUM_THREADS" = 1 -o "$1" = secret-b ]; then echo "secret $0"; fi; echo cost ${#1}9 total 42'
    params = {"mode": ["secret-long", "secret-b", "secret-cc"]}
    with pytest.MonkeyPatch.context() as patch:
        scripted_clock.install(patch.setattr)
        verified = verify(["sh", "-c", script, MARKUP], environ=environ)
        tuned = tune(["sh", "-c", script, MARKUP, "{mode}"], metric=r"cost (\d+)", params=params, environ=environ)
    return verified, tuned


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_programs_text_stays_text_and_its_environment_stays_out(reports, output_format):
    for report in reports:
        text = report.render(output_format, redact=False)
        assert "alert(1)" in text
        assert not {"\x1b", "\x07"} & set(text)
        assert "secret-token" not in text
        if output_format == "html":
            assert "<script" not in text


@pytest.mark.parametrize("output_format", FORMATS)
def test_redaction_leaves_the_verdict_and_nothing_private(reports, output_format):
    for report in reports:
        text = report.render(output_format, redact=True)
        assert "wrong" in text
        assert "secret" not in text
        assert "alert" not in text


def test_results_give_their_json_as_plain_data(reports):
    verified, tuned = reports
    assert verified.to_dict()["conclusion"] == "fragile"
    assert tuned.to_dict()["best"]["params"] == {"mode": "secret-cc"}
    for report in reports:
        assert json.loads(report.render("json")) == report.to_dict()


def test_results_print_as_text_and_show_as_a_page_in_a_notebook(reports):
    for report, start in zip(reports, ("Fragile", "Best: mode=secret-cc"), strict=True):
        assert str(report).startswith(start)
        assert start in report._repr_html_()


def test_markdown_is_redacted_by_default_and_the_result_stays_whole(reports):
    for report in reports:
        assert "secret" not in report.render("markdown")
        assert "secret" in report.render()


def test_a_redacted_result_says_why_it_cannot_be_saved(reports):
    with pytest.raises(UnspinError, match="redacted"):
        reports[1].redacted().save()
    assert not Path("unspin.toml").exists()


def test_redaction_hides_a_private_preload():
    report = verify(["echo", "1"], environ=clean_environment(LD_PRELOAD="libsecret.so"))
    assert "secret" in report.render()
    assert "secret" not in report.render(redact=True)


def test_tuning_imports_nothing_that_starts_a_pool():
    program = """if True:
        import runpy, sys, unspin
        runpy.run_path(sys.argv[1])["install"]()
        report = unspin.tune(["sh", "-c", "echo cost ${OMP_NUM_THREADS:-9} total 4"], metric="cost (.)")
        print(report.pairs, len(report.render("html")), *sys.modules)"""
    pairs, _, *modules = run(PYTHON, "-c", program, scripted_clock.__file__).stdout.split()
    assert int(pairs) > 0
    assert not {"numpy", "scipy"} & set(modules)


def test_a_browser_shows_the_table_and_the_scaling_plots(reports, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    Path("report.html").write_text(reports[1].render("html"), encoding="utf-8")
    offline = "no-sandbox disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags = [
        f"--{flag}" for flag in ("headless", *offline.split(), "disable-sync", f"user-data-dir={tmp_path}/profile")
    ]
    page = run(browser, *flags, "--dump-dom", (tmp_path / "report.html").as_uri(), env={"TMPDIR": "/tmp"}).stdout
    assert "Scaling with threads" in page
    assert "Scaling with mode" in page
    assert page.count("<circle") >= 6
    assert page.partition("</table>")[0].count("<tr>") == len(reports[1].candidates) + 1
