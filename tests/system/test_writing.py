import os
import socket
import stat
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, run
from unspin.errors import UnspinError
from unspin.system.writing import replace_file, save_file

# Root may write anything, so the child becomes nobody once it has its imports.
AS_A_USER = """
import os, resource, sys
from unspin.system.writing import save_file
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
if os.getuid() == 0:
    os.setgid(65534), os.setuid(65534)
save_file(sys.argv[1], b"n" * int(sys.argv[2]))
"""


@pytest.fixture
def open_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def test_a_file_keeps_its_mode_owner_and_link(tmp_path):
    target, link = tmp_path / ("long" * 63), tmp_path / "link"
    target.write_text("earlier")
    target.chmod(0o640)
    owner = 1234 if os.getuid() == 0 else os.getuid()
    os.chown(target, owner, -1)
    os.utime(target, (0, 0))
    link.symlink_to(target.name)
    with target.open() as reader:
        replace_file(link, b"new")
        assert reader.read() == "earlier"
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode), target.stat().st_uid) == ("new", 0o640, owner)
    assert target.stat().st_mtime > 0
    assert len(list(tmp_path.iterdir())) == 2


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    replace_file(tmp_path / "ours", b"")
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize(
    ("folder_mode", "file_mode", "size", "error", "content"),
    [
        (0o777, 0o666, 2000, "File too large", "earlier"),
        (0o777, 0o444, 3, "Permission denied", "earlier"),
        (0o555, 0o666, 3, "", "nnn"),
        (0o555, 0o666, 9, "", "n" * 9),
        (0o555, 0o666, 2000, "File too large", "earlier"),
    ],
)
def test_a_file_is_written_whole_or_left_alone(open_folder, folder_mode, file_mode, size, error, content):
    path = open_folder / "file"
    path.write_text("earlier")
    path.chmod(file_mode)
    open_folder.chmod(folder_mode)
    result = run(PYTHON, "-c", AS_A_USER, path, size, check=not error)
    assert error in result.stderr
    assert [file.read_text() for file in open_folder.iterdir()] == [content]


def test_a_descriptor_is_added_to(tmp_path):
    with (tmp_path / "log").open("w") as log:
        (tmp_path / "stdout").symlink_to(f"/proc/self/fd/{log.fileno()}")
        print("before", file=log, flush=True)
        replace_file(tmp_path / "stdout", b"ours\n")
        print("after", file=log)
    assert (tmp_path / "log").read_text() == "before\nours\nafter\n"
    ours, journal = socket.socketpair()
    with ours, journal:
        replace_file(f"/dev/fd/{ours.fileno()}", b"ours")
        assert journal.recv(9) == b"ours"


def test_a_named_pipe_stays_one(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        replace_file(tmp_path / "pipe", b"ours")
        assert reader.read() == b"ours"
    assert (tmp_path / "pipe").is_fifo()


def test_a_loop_of_links_is_named(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(UnspinError, match="symbolic links"):
        save_file(tmp_path / "loop", b"")
