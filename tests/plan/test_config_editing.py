"""Saving tuned settings loses nothing that a person wrote."""

import re
import tomllib

import pytest

from unspin.errors import UnspinError
from unspin.plan.config import Config, TunedFor
from unspin.plan.config_editing import ConfigFile, write_config
from unspin.plan.config_reading import find_config, read_config

TUNED = Config(
    threads=1,
    env={"OMP_WAIT_POLICY": "PASSIVE", "MKL_DYNAMIC": "FALSE"},
    params={"workers": "2"},
    tuned_for=TunedFor(2, 2, "job \x1b[2J 'é'\n#x"),
)
BY_HAND = """\
# Agreed with operations.
threads = 4  # the licence allows four

# Libraries
[env]
# MKL stays small.
MKL_NUM_THREADS = 2   # see the incident
OMP_WAIT_POLICY = 'passive' # saves power
MKL_DYNAMIC = true  # as shipped

[params]
batch = 64
# The end.
"""
SPELLINGS = {
    "tables": BY_HAND,
    "windows": "\ufeff" + BY_HAND.replace("\n", "\r\n"),
    "no last line break": BY_HAND.rstrip(),
    "dotted": "env.MKL_NUM_THREADS = 2 # a\nthreads = 4 # b\nenv.MKL_DYNAMIC = true # c\nparams.batch = 64 # d",
    "inline": "env = { MKL_NUM_THREADS = 2 } # a\nparams = {batch = 64} # b\ntuned_for = {threads = 9} # c",
    "heading": "# a\n[tool.unspin] # b\nthreads = 4 # c\nparams.batch = 64\n[tool.unspin.env]\nMKL_NUM_THREADS = 2",
    "subtables": "[tool.unspin.env]\nMKL_NUM_THREADS = 2 # a\n[tool.unspin.params]\nbatch = 64 # b",
    "all dotted": "tool.unspin.env.MKL_NUM_THREADS = 2 # a\ntool.unspin.params.batch = 64 # b",
    "all inline": "[tool]\nunspin = { env.MKL_NUM_THREADS = 2, params = { batch = 64 } } # a",
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / ".git").mkdir()
    return tmp_path / "unspin.toml"


def settings_in(path):
    return read_config(str(path))._replace(source=Config().source)


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_the_users_keys_and_comments_stay(path, text):
    path.write_bytes(text.encode())
    notes = ConfigFile(path).save(TUNED)
    env, params = {**TUNED.env, "MKL_NUM_THREADS": "2"}, {**TUNED.params, "batch": "64"}
    assert settings_in(path) == TUNED._replace(env=env, params=params)
    assert [comment for comment in re.findall(r"#[^\r\n]*", text) if comment not in path.read_text()] == []
    assert "kept your MKL_NUM_THREADS, which the best settings were measured without" in notes[-1]
    saved = path.read_bytes()
    assert saved.count(b"\r\n") == (saved.count(b"\n") if "\r" in text else 0)
    write_config(TUNED, path)
    assert path.read_bytes() == saved


def test_untouched_lines_keep_their_spelling_and_replaced_ones_become_comments(path):
    path.write_text(BY_HAND)
    write_config(TUNED._replace(threads=None), path)
    text = path.read_text()
    assert settings_in(path).threads is None
    assert "# Libraries\n[env]\n# MKL stays small.\nMKL_NUM_THREADS = 2   # see the incident\n" in text
    assert "OMP_WAIT_POLICY = 'passive' # saves power\n" in text
    assert "# Before tuning: threads = 4  # the licence allows four\n# Before tuning: env.MKL_DYNAMIC = true\n" in text


def test_a_later_search_drops_its_own_lines_unless_they_were_edited(path):
    write_config(TUNED._replace(placement="numa"), path)
    assert ConfigFile(path).users_settings == []
    path.write_text(path.read_text().replace('"PASSIVE"', '"ACTIVE"'))
    later = Config(runtime="program", tuned_for=TunedFor(8))
    write_config(later, path)
    assert settings_in(path) == later._replace(env={"OMP_WAIT_POLICY": "ACTIVE"})
    assert "Before" not in path.read_text()


def test_only_the_result_of_a_like_search_or_of_another_budget_is_outdated(path):
    assert ConfigFile(path).is_outdated_by(TUNED)
    write_config(TUNED, path)
    others = [TUNED.tuned_for, TunedFor(8, 8, "other"), TunedFor(2, 2, "other")]
    assert [ConfigFile(path).is_outdated_by(Config(tuned_for=each)) for each in others] == [True, True, False]


@pytest.mark.parametrize(("name", "ours"), [("pyproject.toml", ""), ("PyProject.TOML", "[tool.unspin]\nthreads = 4\n")])
def test_a_project_file_keeps_its_other_tables(tmp_path, name, ours):
    others = '[tool.ruff]\nline-length = 99 # wide\n\n[project]\nname = "x"\n'
    (path := tmp_path / name).write_text(ours + others)
    write_config(TUNED, path)
    document = tomllib.loads(path.read_text())
    del document["tool"]["unspin"]
    assert (document, settings_in(path)) == (tomllib.loads(others), TUNED)
    assert "99 # wide" in path.read_text()


@pytest.mark.parametrize("hidden", ["unspin.toml", "job/pyproject.toml"])
def test_a_new_file_takes_over_the_settings_that_it_hides(tmp_path, hidden):
    (tmp_path / "job").mkdir()
    (tmp_path / hidden).write_text("[tool.unspin.env]\nMKL_NUM_THREADS = 2")
    notes = ConfigFile(tmp_path / "job/unspin.toml").save(TUNED)
    assert find_config(str(tmp_path / "job")).env == {**TUNED.env, "MKL_NUM_THREADS": "2"}
    assert f"it hides {tmp_path / hidden}" in notes[1]


@pytest.mark.parametrize("data", [b"threads = ", b"thread = 2", BY_HAND.encode("utf-16")])
def test_a_file_with_a_mistake_is_not_replaced(path, data):
    path.write_bytes(data)
    with pytest.raises(UnspinError, match=r"unspin\.toml"):
        write_config(TUNED, path)
    assert path.read_bytes() == data


@pytest.mark.parametrize("text", ["".join(f"params.k{i} = 1\n" for i in range(300)), "#" * 200_000], ids=len)
def test_a_file_that_would_take_long_to_edit_is_refused(path, text):
    path.write_text(text)
    with pytest.raises(UnspinError, match="more than 256 keys or 128 KiB"):
        ConfigFile(path)


def test_terminal_escapes_are_saved_as_text(path):
    config = Config(params={"x": "\x9b2J"}, tuned_for=TunedFor(2, 2, "é \x1b[2J\x9b2J\u202e"))
    write_config(config, path)
    assert settings_in(path) == config
    assert path.read_text().replace("\n", "").isprintable()
