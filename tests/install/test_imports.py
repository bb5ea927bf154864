"""What unspin imports inside a program neither runs the program's modules nor waits for its threads."""

import sys

import pytest

from tests.support.commands import PYTHON, UNSPIN, run

# Finding the file is what brings unspin in.
EXTENSION = "try: import extension\nexcept ImportError: pass\n"
PROGRAM = """
import sys
early = set(sys.modules)
import signal
{prefix}
{extension}
for name in {names!r}:
    print(name, name in early or __import__(name).IS_THEIRS)
"""
AT_ONCE = """
import faulthandler, sys, threading
faulthandler.dump_traceback_later(20, exit=True)
def extension():
    while {gateway!r} not in sys.modules:
        pass
    exec({extension!r})
    print("_unspin_site" in sys.modules and "libunspin.so" in open("/proc/self/maps").read())
sys.setswitchinterval(1e-5)
threads = [threading.Thread(target=each) for each in (extension, lambda: __import__({gateway!r}))]
[each.start() for each in threads], [each.join() for each in threads]
"""


@pytest.fixture(autouse=True)
def extension(tmp_path):
    (tmp_path / "extension.so").touch()


@pytest.mark.parametrize("way", ["install", "install with a config", "run", "enable"])
def test_the_programs_modules_may_have_any_name_of_the_standard_librarys(python, tmp_path, way):
    # Not those that need no file, which nothing can hide, nor the one that setuptools replaces.
    code = "import _imp, sys; print(*sys.builtin_module_names, *_imp._frozen_module_names(), *sys.modules)"
    names = sorted(sys.stdlib_module_names - {*run(PYTHON, "-c", code).stdout.split(), "distutils"})
    for name in names:
        (tmp_path / f"{name}.py").write_text("print('ran', __name__); IS_THEIRS = True")
    if way == "install with a config":
        (tmp_path / "unspin.toml").write_text("threads = 2")
    check = "print('libunspin.so' in open('/proc/self/maps').read(), file=sys.stderr)"
    prefixes = {"stock.py": "", "main.py": "import unspin; unspin.enable(threads=2)" if way == "enable" else ""}
    for name, prefix in prefixes.items():
        (tmp_path / name).write_text(PROGRAM.format(prefix=prefix, names=names, extension=EXTENSION) + check)
    start = {"run": (UNSPIN, "run", "-q", "--workers", "2", PYTHON), "enable": (PYTHON,)}.get(way, (python,))
    ours = run(*start, "main.py", cwd=tmp_path, env={"UNSPIN_THREADS": 2})
    stock = run(PYTHON, "stock.py", cwd=tmp_path)
    assert (ours.stdout, ours.stderr) == (stock.stdout, stock.stderr.replace("False", "True", 1))


def test_a_folder_that_the_program_adds_later_still_hides_the_standard_library(python, tmp_path):
    (tmp_path / "unspin.toml").write_text("threads = 2")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/signal.py").write_text("print('theirs')")
    code = f"{EXTENSION}import sys; sys.path.insert(0, 'own'); import signal; print('_unspin_site' in sys.modules)"
    assert run(python, "-c", code, cwd=tmp_path).stdout == "theirs\nTrue\n"


@pytest.mark.parametrize(
    ("gateway", "config"), [("ctypes", ""), ("ctypes", "threads = 2"), ("subprocess", "threads = 2")]
)
def test_two_threads_may_import_at_once(python, tmp_path, gateway, config):
    if config:
        (tmp_path / "unspin.toml").write_text(config)
    for _ in range(3):
        result = run(
            python, "-c", AT_ONCE.format(gateway=gateway, extension=EXTENSION), cwd=tmp_path, env={"UNSPIN_THREADS": 2}
        )
        assert (result.stdout, result.stderr) == ("True\n", "")
