"""A config that another user owns, or can write or swap, is ignored."""

import grp
import json
import os
import pwd
import struct
from types import SimpleNamespace

import pytest

from tests.install.environments import make_environment, status
from tests.support.commands import unspin
from unspin.errors import UnspinError
from unspin.plan import config_reading
from unspin.plan.config import Config
from unspin.plan.config_editing import ConfigFile
from unspin.plan.config_reading import find_config, read_config
from unspin.plan.config_trust import TRUSTED
from unspin.system import ownership

ME, STRANGER, TEAM = 54321, 54322, 54323
TEXT = "[tool.unspin]\nthreads = 3\nenv.NUMBA_NUM_THREADS = 1\n"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, and an installation that other users can read")


@pytest.fixture(params=["unspin.toml", "pyproject.toml"])
def file(request, tmp_path, monkeypatch):
    for name in ("SUDO_UID", TRUSTED):
        monkeypatch.delenv(name, raising=False)
    (folder := tmp_path / "project").mkdir(0o755)
    (path := folder / request.param).write_text(TEXT)
    path.chmod(0o644)
    return path


only_unspin_toml = pytest.mark.parametrize("file", ["unspin.toml"], indirect=True)


def objection(file):
    """The warning about it, or None where it applies."""
    warnings = []
    config = find_config(str(file.parent), warnings.append)
    assert (config and config.threads, len(warnings)) in ((3, 0), (None, 1))
    return warnings[0] if warnings else None


@pytest.mark.parametrize(
    ("file_mode", "folder_mode", "reason"),
    [
        (0o644, 0o755, None),
        (0o644, 0o1777, None),
        (0o646, 0o755, "it can be written by anyone"),
        (0o1666, 0o755, "it can be written by anyone"),
        (0o644, 0o777, "project can be written by anyone"),
    ],
)
def test_what_anyone_can_write_or_swap_is_ignored(file, file_mode, folder_mode, reason):
    file.chmod(file_mode)
    file.parent.chmod(folder_mode)
    assert reason in objection(file) if reason else objection(file) is None
    assert read_config(str(file)).threads == 3


@needs_root
@pytest.mark.parametrize("theirs", ["file", "folder", "link", "next link", "target's folder"])
def test_each_step_to_the_file_must_be_ours(file, tmp_path, theirs):
    (elsewhere := tmp_path / "elsewhere").mkdir(0o755)
    target = file.rename(elsewhere / "target")
    (tmp_path / "next").symlink_to(target)
    file.symlink_to("../next")
    assert objection(file) is None
    steps = {"file": target, "folder": file.parent, "link": file, "next link": tmp_path / "next"}
    os.lchown(steps.get(theirs, elsewhere), STRANGER, -1)
    assert f"belongs to user {STRANGER}" in objection(file)


@needs_root
@pytest.mark.parametrize(
    ("user", "sudo", "owner", "applies"),
    [(ME, "", ME, True), (ME, "", 0, True), (0, "", ME, False), (0, ME, ME, True), (ME, STRANGER, STRANGER, False)],
)
def test_root_and_the_caller_of_sudo_are_no_strangers(file, monkeypatch, user, sudo, owner, applies):
    os.chown(file, owner, -1)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    monkeypatch.setenv("SUDO_UID", str(sudo))
    assert (objection(file) is None) == applies


@needs_root
@pytest.mark.parametrize("shared", ["file", "folder"])
@pytest.mark.parametrize(
    ("group", "name", "members", "passwd", "applies"),
    [
        (TEAM, "me", [], f"me:x:{ME}:{TEAM}:", True),
        (TEAM, "me", ["me"], "", True),
        (ME, None, [], "", True),
        (TEAM, None, [], "", False),
        (ME, "users", [], "", False),
        (ME, "me", ["you"], "", False),
        (ME, "me", [], f"you:x:{STRANGER}:{ME}:", False),
    ],
)
def test_only_a_private_group_may_write(file, monkeypatch, shared, group, name, members, passwd, applies):
    groups = {group: SimpleNamespace(gr_name=name, gr_mem=members)} if name else {}
    monkeypatch.setattr(os, "geteuid", lambda: ME)
    monkeypatch.setattr(pwd, "getpwuid", {ME: SimpleNamespace(pw_name="me")}.__getitem__)
    monkeypatch.setattr(grp, "getgrgid", groups.__getitem__)
    monkeypatch.setattr(ownership, "head", lambda *_: passwd.encode())
    path = file if shared == "file" else file.parent
    os.chown(path, ME, group)
    assert objection(file) is None
    path.chmod(0o775)
    assert objection(file) is None if applies else "can be written by group" in objection(file)


@pytest.mark.parametrize(("tag", "kind"), [(2, "user"), (8, "group")])
def test_an_access_list_counts(file, tag, kind):
    def allow(permissions):
        entries = sorted([(1, 6, -1), (4, 4, -1), (16, 6, -1), (32, 4, -1), (tag, permissions, STRANGER)])
        packed = b"".join(struct.pack("<HHi", *entry) for entry in entries)
        os.setxattr(file, "system.posix_acl_access", struct.pack("<I", 2) + packed)

    allow(4)
    assert objection(file) is None
    allow(6)
    assert f"can be written by {kind} {STRANGER}" in objection(file)


def test_a_folder_can_be_trusted_by_name(file, tmp_path, monkeypatch):
    file.chmod(0o666)
    monkeypatch.chdir(file.parent)
    (tmp_path / "alias").symlink_to(file.parent)
    assert objection(file).endswith(f"set {TRUSTED}={file.parent}")
    for value in (file.parent, f"/nowhere:{tmp_path}/", tmp_path / "alias", "*"):
        monkeypatch.setenv(TRUSTED, str(value))
        assert objection(file) is None
    for value in (":", ".", tmp_path / "proj", file.parent / "below"):
        monkeypatch.setenv(TRUSTED, str(value))
        assert objection(file)


def test_an_ignored_file_neither_stops_a_launch_nor_hides_ours(file):
    file.rename(file.with_name("pyproject.toml"))
    (broken := file.with_name("unspin.toml")).write_text("not [ TOML")
    broken.chmod(0o666)
    assert find_config(str(file.parent)).threads == 3


def test_a_file_that_is_swapped_after_the_check_is_not_read(file, monkeypatch):
    monkeypatch.setattr(config_reading, "nearest_trusted", lambda *_: file.chmod(0o666) or str(file))
    with pytest.raises(UnspinError, match="has just been replaced"):
        find_config(str(file.parent))


@only_unspin_toml
def test_the_commands_ignore_it_and_say_so(file):
    file.chmod(0o666)
    said, show = "unspin.toml is ignored: it can be written by anyone", ("sh", "-c", "echo $NUMBA_NUM_THREADS")
    for arguments in (("run", "-q", *show), ("run", "--keep-openblas", *show), ("env", "--cpus", 4)):
        result = unspin(*arguments, cwd=file.parent)
        assert said in result.stderr and result.stdout != "1\n" and "NUMBA" not in result.stdout
    named = unspin("run", "-q", "--config", file, *show, cwd=file.parent)
    assert (named.stdout, named.stderr) == ("1\n", "")
    report = json.loads(unspin("compare", "--format", "json", "--metric", "(1)", "echo", 1, cwd=file.parent).stdout)
    assert report["actions"]["warnings"][0].startswith(said)
    saving = unspin("tune", "--save", "touch", "ran", cwd=file.parent, check=False)
    assert saving.returncode == 2 and "nothing is saved" in saving.stderr
    assert (os.listdir(file.parent), file.read_text()) == ([file.name], TEXT)


@only_unspin_toml
def test_an_installed_environment_ignores_it_silently_and_status_says_so(file, tmp_path):
    file.chmod(0o666)
    python = make_environment(tmp_path / "environment", libraries=False)
    unspin("install", "--python", python)
    ignored = status(python, cwd=file.parent)
    trusted = status(python, cwd=file.parent, env={TRUSTED: file.parent})
    assert ignored["threads"] != 3 and "unspin.toml is ignored" in ignored["warnings"][0]
    assert (trusted["threads"], trusted["warnings"]) == (3, [])


def test_a_new_file_copies_nothing_from_an_ignored_one_and_applies_under_any_umask(file):
    file.chmod(0o666)
    (below := file.parent / "below").mkdir(0o755)
    earlier = os.umask(0)
    try:
        notes = ConfigFile(below / "unspin.toml").save(Config(threads=2))
    finally:
        os.umask(earlier)
    assert find_config(str(below))._replace(source="") == Config(threads=2, source="")
    assert f"{file} is ignored" in notes[1]


def test_saving_in_an_open_folder_warns(file):
    file.parent.chmod(0o777)
    assert "will be ignored: the folder" in ConfigFile(file).save(Config(threads=2))[1]


@needs_root
def test_nothing_is_saved_through_a_strangers_link(file, tmp_path):
    file.unlink()
    file.symlink_to(tmp_path / "victim")
    os.lchown(file, STRANGER, -1)
    with pytest.raises(UnspinError, match="belongs to user"):
        ConfigFile(file)
