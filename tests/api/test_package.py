import shutil
import sysconfig

import pytest

import unspin
from tests.api.support import needs_two_cores, python
from tests.support.cgroups import cpu_quota
from tests.support.commands import PYTHON, UNSPIN, run


def test_importing_changes_nothing():
    code = """import os, sys
def state():
    return dict(os.environ), list(sys.meta_path), set(sys.modules) - {"unspin"}, os.listdir("/proc/self/task")
before = state()
import unspin
print(state() == before, "libunspin" in open("/proc/self/maps").read())"""
    assert run(PYTHON, "-c", code).stdout == "True False\n"


def test_every_export_exists_and_every_function_is_documented():
    assert set(unspin.__all__) <= set(dir(unspin))
    assert all(getattr(unspin, name).__doc__ or name[0].isupper() for name in unspin.__all__)
    with pytest.raises(AttributeError, match="no attribute 'enabel'"):
        unspin.enabel  # noqa: B018


@pytest.mark.parametrize("first", ["", "import unspin.catalog\n"])
def test_pools_is_a_function_whether_or_not_the_catalog_is_imported(first):
    code = """
        from unspin import pools
        print(pools(), unspin.pools())
        import numpy
        print([(pool.name, pool.kind, pool.threads, pool.adjustable) for pool in unspin.pools()])"""
    assert python(code, first, env={"OMP_NUM_THREADS": 1}).stdout == "[] []\n[('openblas', 'blas', 1, True)]\n"


@needs_two_cores
def test_the_budget_follows_a_quota_and_a_workers_share():
    code = "print(unspin.budget().threads, unspin.budget().reason)"
    with cpu_quota(0.9) as limited:
        assert python(code, before=limited).stdout == "1 a cgroup quota of 0.9 CPUs\n"
    assert python(code, before=(UNSPIN, "run", "--workers", "4096")).stdout == "1 this worker's share\n"


@needs_two_cores
def test_limits_nest_and_are_undone_after_an_error():
    code = """
        import numpy, torch
        def show():
            print(*{pool.threads for pool in unspin.pools()}, end=" ")
        with unspin.limit(1):
            try:
                with unspin.limit(numpy.int64(2)):
                    show()
                    raise KeyError
            except KeyError:
                show()
        show()"""
    assert python(code, env={"OMP_NUM_THREADS": 2}).stdout == "2 1 2 "


def test_the_package_runs_as_a_module():
    assert run(PYTHON, "-m", "unspin", "run", "--quiet", "echo", "ran").stdout == "ran\n"
    assert unspin.__version__ in run(PYTHON, "-m", "unspin", "--version").stdout


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize(("words", "expected"), [("unspin bu", "budget"), ("unspin run --keep-t", "--keep-threads")])
def test_bash_completes_commands_and_options(words, expected):
    script = f"""PATH="$0:$PATH"
eval "$(_UNSPIN_COMPLETE=bash_source unspin)"
COMP_WORDS=({words}) COMP_CWORD={words.count(" ")}
_unspin_completion unspin
echo "${{COMPREPLY[@]}}"
"""
    assert run("bash", "-c", script, sysconfig.get_path("scripts")).stdout == f"{expected}\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_completion_script(shell):
    assert "_unspin_completion" in run(UNSPIN, env={"_UNSPIN_COMPLETE": f"{shell}_source"}).stdout


def test_doctor_verify_and_tune_are_functions(tmp_path):
    code = """
        print(unspin.doctor(["sh", "-c", "exit 3"]).record.run.exit_code)
        print(unspin.verify(["echo", "1.5"]).conclusion)
        print(unspin.tune(["echo", "1.5"]).runs > 0)"""
    assert python(code, cwd=tmp_path).stdout.split() == ["3", "identical", "True"]
