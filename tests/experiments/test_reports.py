import shutil
from pathlib import Path

import pytest

from tests.support.commands import clean_environment, run
from unspin.experiments.tune import tune
from unspin.experiments.verify import verify

MARKUP = "<script>alert(1)</script> ``` [red]\x1b[2J\x07"
FORMATS = ("text", "json", "markdown", "html")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret-project")
    environ = clean_environment(API_TOKEN="secret-token", XDG_CACHE_HOME=folder)
    script = 'if [ "$1$OMP_NUM_THREADS" = 1 -o "$1" = secret-b ]; then echo "secret $0"; fi; echo cost ${#1}9 total 42'
    verified = verify(["sh", "-c", script, MARKUP], environ=environ)
    params = {"mode": ["secret-long", "secret-b", "secret-cc"]}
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
    assert page.count("<tr>") == len(reports[1].candidates) + 1
