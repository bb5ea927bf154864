import json
import os
import pty
import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.report.records import run_record
from tests.support.commands import UNSPIN, clean_environment, unspin
from unspin.diagnosis import diff, doctor
from unspin.record.storage import save_record

MARKUP = "<b>x</b>[red]|`**y**`[a](b)\x1b[2J\n# z\u202e```"


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in clean_environment(TERM="xterm").items() if name != "NO_COLOR"}
    with subprocess.Popen([UNSPIN, *map(str, arguments)], stdout=theirs, env=environment | variables):
        os.close(theirs)
        chunks = []
        try:
            while chunk := os.read(ours, 4096):
                chunks.append(chunk)
        except OSError:  # Linux's way to say that the other end has closed
            pass
    os.close(ours)
    return b"".join(chunks).decode()


@pytest.fixture
def saved(tmp_path):
    save_record(run_record(OMP_NUM_THREAD="2"), tmp_path / "record.json")
    return tmp_path / "record.json"


def test_colour_is_for_terminals_that_want_it(saved):
    assert "\x1b[" in on_a_terminal("doctor", "--record", saved)
    for text in (on_a_terminal("doctor", "--record", saved, NO_COLOR="1"), unspin("doctor", "--record", saved).stdout):
        assert "warning[invalid-setting]" in text
        assert "\x1b" not in text


def test_a_fix_stays_on_one_line_in_a_narrow_terminal(saved):
    text = on_a_terminal("doctor", "--record", saved, COLUMNS="40", NO_COLOR="1")
    assert "unset OMP_NUM_THREAD; export OMP_NUM_THREADS=2" in text


def test_json_gives_each_finding_in_full(saved):
    (finding,) = json.loads(unspin("doctor", "--record", saved, "--format", "json").stdout)["findings"]
    assert (finding["rule"], finding["severity"], finding["cured_by_run"]) == ("invalid-setting", "warning", False)
    assert finding["evidence"] == ["OMP_NUM_THREAD='2' in the environment"]


@pytest.mark.parametrize(("name", "start"), [("r.html", "<!doctype"), ("r.md", "## "), ("r.json", "{"), ("r", "comm")])
def test_the_output_files_name_chooses_the_format(saved, name, start):
    assert unspin("doctor", "--record", saved, "--output", saved.parent / name).stdout == ""
    assert (saved.parent / name).read_text().startswith(start)


def test_text_survives_a_terminal_that_is_not_utf8(tmp_path):
    save_record(run_record("día"), tmp_path / "record.json")
    assert r"d\xeda" in unspin("doctor", "--record", tmp_path / "record.json", env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.fixture(params=["doctor", "diff"])
def result_with_markup(request):
    record = run_record(MARKUP, host=MARKUP, OMP_NUM_THREADS=MARKUP, OMP_NUM_THREAD=MARKUP)
    return doctor(record=record) if request.param == "doctor" else diff(record, run_record(), run_record(host="b"))


def test_names_stay_text_in_a_terminal(result_with_markup):
    text = result_with_markup.render(verbose=True)
    assert r"<b>x</b>[red]|`**y**`[a](b)\x1b[2J\n#" in text
    assert not re.search("[\x1b\u202e]", text)


def test_names_stay_text_in_markdown(result_with_markup):
    page = MarkdownIt().enable("table").render(result_with_markup.render("markdown", redact=False))
    assert "&lt;b&gt;x&lt;/b&gt;[red]|`**y**`[a](b)" in page
    assert not re.search("<b>|<a |<h1>|<strong>y|\x1b", page)
