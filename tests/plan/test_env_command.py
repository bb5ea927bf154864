import io
import shlex

import dotenv
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import PYTHON, UNSPIN, run, unspin
from tests.workers.support import PROGRAMS
from unspin.catalog import VARIABLES
from unspin.errors import UnspinError
from unspin.plan.deployment import Deployment
from unspin.plan.deployment_formats import FORMATS, caveats, render
from unspin.startup.handover import without_plan
from unspin.system.budget import read_budget


def read_with_shell(text):
    # As the kernel has them, since our library takes its entry in LD_PRELOAD back.
    printed = run("env", "-i", "sh", "-c", f"{text}\nexec cat /proc/self/environ").stdout
    return dict(entry.split("=", 1) for entry in printed.split("\0")[:-1])


def read_dotenv(text):
    values, sourced = dotenv.dotenv_values(stream=io.StringIO(text)), read_with_shell(f"set -a\n{text}")
    assert values.items() <= sourced.items()
    return values


def read_dockerfile(text):
    # ENV follows the shell's rules for double quotes, apart from backticks.
    return read_with_shell(
        "\n".join(f"export {line.removeprefix('ENV ')}" for line in text.splitlines()).replace("`", "\\`")
    )


def read_unit(text):
    heading, *lines = text.splitlines()
    assert heading == "[Service]"
    assert "%" not in text.replace("%%", "")
    return dict(shlex.split(line.removeprefix("Environment=").replace("%%", "%"))[0].split("=", 1) for line in lines)


def read_container_spec(text):
    assert "$" not in text.replace("$$", "")
    return {entry["name"]: entry["value"].replace("$$", "$") for entry in yaml.safe_load(text)["env"]}


READERS = {
    "sh": read_with_shell,
    "dotenv": read_dotenv,
    "env-file": lambda text: dict(line.split("=", 1) for line in text.splitlines()),
    "docker": read_dockerfile,
    "k8s": read_container_spec,
    "slurm": read_with_shell,
    "systemd": read_unit,
}


def planned(*flags, **options):
    return read_with_shell(unspin("env", *flags, **options).stdout)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_sizes_every_pool_for_the_target(name):
    variables = READERS[name](unspin("env", "--format", name, "--cpus", "48", env={"OMP_NUM_THREADS": 3}).stdout)
    for pool in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "POLARS_MAX_THREADS"):
        assert variables[pool] == "48"
    assert variables["OPENBLAS_THREAD_TIMEOUT"] == "16"
    assert "LD_PRELOAD" not in variables


@pytest.mark.parametrize("name", FORMATS)
@settings(deadline=None, max_examples=60)
@given(st.text(" a1'\"\\$%#={}(),:`é~*!;", min_size=1))
def test_any_value_is_quoted_so_that_it_reads_back(name, value):
    deployment = Deployment({"NAME": value}, 1, ())
    try:
        text = render(deployment, name)
    except UnspinError:
        assert name == "dotenv"
        assert "${" in value or ({*value} & {*"$`"} and {*value} & {*"'\\"})
        return
    assert READERS[name](text)["NAME"] == value
    if name == "dotenv":
        assert (READERS["env-file"](text)["NAME"] != value) == bool(list(caveats(deployment, name)))


@pytest.mark.parametrize("value", ["$(touch ran) `touch ran`", "it's $(touch ran)", "\\ `touch ran`"])
def test_a_command_in_a_dotenv_value_is_never_run(value, tmp_path):
    result = unspin("env", "--format", "dotenv", env={"OMP_PLACES": value}, check=False)
    sourced = run("sh", "-c", f'{result.stdout}\nprintf %s "$OMP_PLACES"', cwd=tmp_path).stdout
    assert (result.returncode, sourced) == ((0, value) if value.startswith("$") else (2, ""))
    assert "--format env-file" in result.stderr
    assert not list(tmp_path.iterdir())


def test_none_of_our_own_values_needs_quotes_under_docker():
    text = unspin("env", "--format", "dotenv", "--cpus", "96", "--preload").stdout
    variables = READERS["env-file"](text)
    assert variables == read_dotenv(text)
    assert without_plan(variables) == {}


def test_slurm_is_asked_for_whole_cores_before_the_first_command():
    lines = unspin("env", "--format", "slurm", "--cpus", "8").stdout.splitlines()
    assert lines[:2] == ["#SBATCH --cpus-per-task=8", "#SBATCH --hint=nomultithread"]


@pytest.mark.heavy
@pytest.mark.skipif(read_budget().threads < 2, reason="one CPU leaves no higher count to ask for")
@pytest.mark.parametrize("flags", [["--cpus", "1"], ["--threads", "1"], ["--cpus", "1", "--preload"]])
def test_a_program_can_still_ask_numba_and_numexpr_for_more(flags):
    pytest.importorskip("numexpr")
    code = "import numba, numexpr\nfor m in numba, numexpr: m.set_num_threads(2); print(m.get_num_threads())"
    result = run(PYTHON, "-c", code, env=planned(*flags))
    assert (result.stdout, result.stderr) == ("2\n2\n", "")


@pytest.mark.heavy
@pytest.mark.parametrize("beyond", [0, 1])
def test_numexpr_takes_a_count_above_its_own_maximum(beyond):
    pytest.importorskip("numexpr")
    count = VARIABLES["NUMEXPR_MAX_THREADS"].stock_maximum + beyond
    code = "import numexpr; print(numexpr.get_num_threads(), numexpr.MAX_THREADS)"
    result = run(PYTHON, "-c", code, env=planned("--cpus", count))
    assert (result.stdout, result.stderr) == (f"{count} {count}\n", "")


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        (["--cpus", "500m"], "1"),
        (["--cpus", "2.5"], "3"),
        (["--cpus", "16", "--workers", "5"], "3"),
        (["--cpus", "16", "--threads", "5"], "5"),
        (["--cpus", "16", "--keep-threads"], None),
    ],
)
def test_the_count_follows_the_flags(flags, count):
    assert planned(*flags).get("OMP_NUM_THREADS") == count


@pytest.mark.parametrize("cpus", ["0", "-1", "many", "nan", "1e9", "99999"])
def test_an_impossible_target_is_refused(cpus):
    result = unspin("env", "--cpus", cpus, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "2500m" in result.stderr


def test_this_shells_budget_and_settings_are_kept():
    variables = planned(env={"SLURM_CPUS_PER_TASK": 1, "NUMBA_NUM_THREADS": 7})
    assert (variables["OMP_NUM_THREADS"], variables["NUMBA_NUM_THREADS"]) == ("2", "7")
    assert variables["POLARS_MAX_THREADS"] == "1"


def test_tuned_settings_are_printed_for_their_own_budget_only(tmp_path):
    (tmp_path / "unspin.toml").write_text("threads = 6\n[env]\nMKL_NUM_THREADS = 2\n[tuned_for]\nthreads = 32")
    tuned = planned("--cpus", "32", cwd=tmp_path)
    assert (tuned["OMP_NUM_THREADS"], tuned["MKL_NUM_THREADS"]) == ("6", "2")
    other = unspin("env", "--cpus", "8", cwd=tmp_path)
    assert read_with_shell(other.stdout)["OMP_NUM_THREADS"] == "8"
    assert "not applied" in other.stderr


def test_preload_puts_the_runtime_into_a_program_with_no_launcher():
    script = unspin("env", "--preload").stdout + 'exec "$0" -c "print(open(\'/proc/self/maps\').read())"'
    assert "libunspin.so" in run("sh", "-c", script, PYTHON).stdout


def test_counts_for_this_machine_come_with_a_warning():
    assert "belong to this machine" in unspin("env").stderr
    for flags in (["--cpus", "4"], ["--preload"], ["--keep-threads"], ["--threads", "1"]):
        assert unspin("env", *flags).stderr == ""


def test_with_preload_pools_are_sized_where_the_program_starts():
    code = "import numpy, threadpoolctl; print(threadpoolctl.threadpool_info()[0]['num_threads'])"
    for flags, variables in (([], {"SLURM_CPUS_PER_TASK": 1}), (["--threads", "1"], {}), (["--workers", "4096"], {})):
        assert run(PYTHON, "-c", code, env=planned("--preload", *flags) | variables).stdout == "1\n"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("flags", "launcher", "method"),
    [([], [], "spawn"), ([], [UNSPIN, "run"], "fork"), (["--cpus", "2"], [], "spawn")],
    ids=["alone", "under run", "for a target"],
)
def test_with_preload_workers_keep_their_share(flags, launcher, method):
    env = planned("--preload", *flags) | {"SLURM_CPUS_PER_TASK": 2, "UNSPIN_KEEP_OPENBLAS": 1}
    assert run(*launcher, PYTHON, PROGRAMS / "numpy_pool.py", method, env=env).stdout.split()[1:] == ["1", "1"]
