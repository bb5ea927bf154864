"""The programs on ggml start with the budget, not the host's count, and the launcher says where they do not."""

import shutil

import pytest

from tests.cure.support import on_cpus
from tests.support.commands import PYTHON, UNSPIN, run
from unspin.system.budget import read_budget

_LLAMA = """class Llama:
    def __init__(self, model_path, *, n_threads=None, n_threads_batch=None):
        print(n_threads, n_threads_batch)
"""


def copy_of(program, path):
    return shutil.copy(shutil.which(program), path)


@pytest.mark.skipif(read_budget().threads < 2, reason="needs two cores")
def test_llama_cpps_programs_get_the_budget_unless_they_are_given_a_count(tmp_path):
    awk = copy_of("mawk", tmp_path / "llama-cli")

    def count(*arguments, flags=(), env=None):
        script = 'BEGIN { print ENVIRON["LLAMA_ARG_THREADS"] }'
        return run(*on_cpus(1), UNSPIN, "run", *flags, awk, script, *arguments, env=env).stdout.strip()

    assert count() == "1"
    assert count(flags=["--threads", 3]) == "3"
    assert count(env={"LLAMA_ARG_THREADS": 5}) == "5"
    assert count("-t", 5) == count(flags=["--keep-threads"]) == ""


@pytest.mark.parametrize(
    ("flags", "options", "counts"),
    [
        ((), "", "1 1"),
        ((), "n_threads=6", "6 1"),
        (("--threads", 3), "", "3 3"),
        (("--keep-threads",), "", "None None"),
    ],
)
def test_llama_cpp_python_on_a_large_host(tmp_path, flags, options, counts):
    (tmp_path / "llama_cpp").mkdir()
    (tmp_path / "llama_cpp/__init__.py").touch()
    (tmp_path / "llama_cpp/llama.py").write_text(_LLAMA)
    code = f"import os; os.cpu_count = lambda: 16; from llama_cpp.llama import Llama; Llama('model', {options})"
    assert run(*on_cpus(1), UNSPIN, "run", *flags, PYTHON, "-c", code, cwd=tmp_path).stdout == f"{counts}\n"


@pytest.mark.parametrize(("name", "option"), [("ollama", "num_thread"), ("whisper-cli", "-t")])
def test_no_count_is_announced_for_a_program_that_takes_none(tmp_path, name, option):
    said = run(UNSPIN, "run", "--threads", 1, copy_of("true", tmp_path / name)).stderr
    assert f"{name} keeps its own count, which {option} sets" in said
    assert "per pool" not in said
