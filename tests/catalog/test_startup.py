"""The sitecustomize must be safe in any program's interpreter."""

import glob
import os
import shutil
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, UNSPIN, run, unspin
from unspin import catalog

SPAWNS = """
import concurrent.futures, multiprocessing, os
if __name__ == "__main__":
    for method in ("fork", "spawn"):
        context = multiprocessing.get_context(method)
        with context.Pool(1) as pool:
            share = pool.apply(os.getenv, ["UNSPIN_SHARE"])
        with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
            assert executor.submit(os.getenv, "UNSPIN_SHARE").result() == share
        print(share.split("@")[0])
"""
NOVEL = """
import ctypes
getenv = ctypes.CDLL(None).getenv  # as a native library reads it
getenv.restype = ctypes.c_char_p
sizes = [int(getenv(b"NOVEL_JOBS"))]
get, put = lambda: sizes[-1], sizes.append
"""


def python(*arguments, interpreter=PYTHON, flags=(), **options):
    return unspin("run", "--quiet", *flags, "--", interpreter, *arguments, **options)


def other_pythons():
    """Those on PATH and pyenv's, where they run."""
    root = os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv"))
    found = [shutil.which("python3", path=os.defpath), *sorted(glob.glob(f"{root}/versions/*/bin/python"))]
    return [path for path in found if path]


def test_an_existing_sitecustomize_still_runs_and_is_the_one_imported(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs'); mark = 7")
    code = "import sitecustomize, sys; print(sitecustomize.mark, '_unspin_site' in sys.modules)"
    assert python("-c", code, env={"PYTHONPATH": tmp_path}).stdout == "theirs\n7 True\n"


@pytest.mark.parametrize("mistake", ["import absent_module", "raise RuntimeError('broken')"])
@pytest.mark.parametrize("launcher", [[UNSPIN], [PYTHON, "-u", "-m", "unspin"]], ids=["script", "module"])
def test_an_existing_sitecustomize_that_raises_runs_once_as_without_unspin(launcher, mistake, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"print('theirs'); {mistake}")
    env = {"PYTHONPATH": tmp_path}
    stock = run(PYTHON, "-c", "pass", env=env).stderr
    assert "Error in sitecustomize" in stock
    result = run(*launcher, "run", "--quiet", PYTHON, "-c", "pass", env=env)
    assert (result.stdout, result.stderr) == ("theirs\n", stock)


def test_only_the_command_goes_without_a_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    (tmp_path / "other.py").touch()
    for arguments in (["-m", "other", "-m", "unspin"], ["other.py", "unspin"], ["-c", "import unspin"]):
        assert run(PYTHON, *arguments, env={"PYTHONPATH": tmp_path}, cwd=tmp_path).stdout == "theirs\n"


def test_start_up_loads_only_its_own_modules_and_leaves_the_path_as_it_was():
    code = "import sys; print(sys.path); print(*sys.modules)"
    (stock_path, stock), (path, ours) = (
        each.stdout.splitlines() for each in (run(PYTHON, "-c", code), python("-c", code))
    )
    assert path == stock_path
    added = set(ours.split()) - set(stock.split()) - {"sitecustomize"}
    assert "_unspin_site" in added
    assert all(name.startswith("_unspin_site") for name in added)


def test_a_hooked_module_keeps_its_own_loader():
    code = """import importlib.util, pkgutil
assert importlib.util.find_spec("numba").loader.is_package("numba") and pkgutil.get_data("numba", "__init__.py")
import numba, multiprocessing.process as process
print(*{type(each).__name__ for module in (numba, process) for each in (module.__loader__, module.__spec__.loader)})"""
    assert python("-c", code).stdout == "SourceFileLoader\n"


def test_a_library_that_has_changed_still_imports(tmp_path):
    (tmp_path / "gunicorn").mkdir()
    (tmp_path / "gunicorn/__init__.py").touch()
    (tmp_path / "gunicorn/arbiter.py").write_text("mark = 7")
    result = python("-c", "import gunicorn.arbiter as module; print(module.mark)", env={"PYTHONPATH": tmp_path})
    assert result.stdout == "7\n"
    assert "unspin: warning: number_gunicorn_workers failed" in result.stderr


def test_disabling_reaches_an_inner_interpreter():
    code = "import sys; print('_unspin_site' in sys.modules)"
    assert python("UNSPIN_DISABLE=1", PYTHON, "-c", code, interpreter="env").stdout == "False\n"


@pytest.mark.parametrize("interpreter", other_pythons())
def test_other_interpreters_share_or_are_left_alone(interpreter, tmp_path):
    is_recent = run(interpreter, "-c", "import sys; print(sys.version_info >= (3, 8))").stdout == "True\n"
    script = tmp_path / "script.py"
    script.write_text(SPAWNS if is_recent else "print('3\\n3')")
    result = python(script, interpreter=interpreter, flags=["--threads", "3"], env={"PYTHONDONTWRITEBYTECODE": 1})
    assert (result.stdout, result.stderr) == ("3\n3\n", "")


def test_one_new_entry_is_enough_to_size_resize_and_save_a_pool(tmp_path):
    package = shutil.copytree(Path(catalog.__file__).parents[1], tmp_path / "unspin")
    entry = """Pool(
        "novel", "Novel", "library", module="novel", variables=(_count("NOVEL_JOBS"),), sized_by=("NOVEL_JOBS",),
        accessors=Accessors("get", "put"),
    ),"""
    entries = package / "catalog/entries.py"
    entries.write_text(entries.read_text().replace("_ENTRIES = (", f"_ENTRIES = ({entry}"))
    (tmp_path / "novel.py").write_text(NOVEL)
    code = "import novel, unspin\nwith unspin.limit(5): inside = novel.get()\nprint(novel.get(), inside)"
    launcher = (PYTHON, "-m", "unspin", "run")
    assert run(*launcher, "--threads", "97", PYTHON, "-c", code, cwd=tmp_path).stdout == "97 5\n"
    (tmp_path / "unspin.toml").write_text("[env]\nNOVEL_JOBS = 7")
    assert run(*launcher, PYTHON, "-c", code, cwd=tmp_path).stdout == "7 5\n"
