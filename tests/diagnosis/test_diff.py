import json
import shlex
import venv

import pytest

from tests.report.records import run_record
from tests.scan.installs import bundling_package
from tests.support.commands import PYTHON, unspin
from unspin.diagnosis import diff
from unspin.record.storage import save_record


def compare(*arguments):
    return json.loads(unspin("diff", "--format", "json", *arguments).stdout)


def test_the_runtime_is_the_likely_cause_of_a_slow_install():
    comparison = diff(run_record(seconds=40, OMP_STACKSIZE="8M"), run_record(openmp="llvm"))
    assert comparison.verdict == (
        "A took 20.0 times as long, in one run of each. "
        "Most likely cause: OpenMP runtime (GNU OpenMP in A; LLVM OpenMP in B)."
    )
    assert [found.name for found in comparison.differences] == [
        "OpenMP runtime",
        "OMP_STACKSIZE",
    ]


def test_a_variable_that_no_loaded_pool_reads_is_no_cause():
    comparison = diff(run_record(POLARS_MAX_THREADS="1"), run_record())
    assert comparison.verdict == "Both took about as long. The differences are unlikely to affect threading."


def test_equal_records_have_no_differences():
    assert diff(run_record(host="a"), run_record(host="b", seconds=2.2)).differences == []


def test_compares_two_interpreters(tmp_path):
    for name, runtime in (("a", "libgomp-1a.so.1"), ("b", "libiomp5.so")):
        venv.create(tmp_path / name, symlinks=True)
        bundling_package(next((tmp_path / name).glob("lib/*/site-packages")), "alpha", runtime)
    first = compare(tmp_path / "a/bin/python", tmp_path / "b")["differences"][0]
    assert (first["name"], first["values"]) == ("OpenMP runtime", {"A": "GNU OpenMP", "B": "Intel OpenMP"})


def test_compares_what_two_commands_really_load_and_set(tmp_path):
    (tmp_path / "activate").write_text("export OPENBLAS_NUM_THREADS=1\n")
    program = shlex.join([PYTHON, "-c", "import numpy; print(numpy.ones(3).sum())"])
    arguments = ["--run", program, "--run", f"source {tmp_path}/activate && {program}"]
    report = compare(*arguments)
    first = report["differences"][0]
    assert (first["name"], first["values"]) == ("OPENBLAS_NUM_THREADS", {"A": "unset", "B": "1"})
    assert all(side["run"]["seconds"] > 0 for side in report["sides"])
    assert "libscipy_openblas" in unspin("diff", *arguments).stdout


def test_a_failed_command_is_not_called_faster():
    assert compare("--run", "sleep 0.5", "--run", "exit 3")["verdict"].startswith("B did not finish successfully.")


def test_points_out_the_node_that_differs(tmp_path):
    for number in range(8):
        record = run_record(host=f"n{number}", threads=2 if number == 5 else 4, seconds=9 if number == 5 else 2)
        record.machine.release = "6.1" if number else "6.2"
        save_record(record, tmp_path / f"{number}.json")
    report = compare(tmp_path)
    assert report["outliers"] == ["n5"]
    assert report["verdict"] == "n5 differs: CPU budget is 2, where most have 4. It took 4.5 times as long as usual."
    assert "2 on n5" in unspin("diff", *sorted(tmp_path.iterdir())).stdout


def test_takes_named_records_from_a_cluster():
    records = {f"worker-{number}": run_record() for number in range(4)}
    assert diff(records).verdict == "All 4 records agree in everything that affects threading."
    assert diff(records | {"worker-2": run_record(OMP_NUM_THREADS="1")}).outliers == ["worker-2"]
    assert "set-up is the usual one" in diff(records | {"worker-1": run_record(seconds=8)}).verdict


def test_an_even_split_blames_nobody():
    comparison = diff(*(run_record(threads=threads) for threads in (2, 2, 4, 4)))
    assert comparison.outliers == []
    assert "disagree on CPU budget" in comparison.verdict


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "and got 0"),
        (["--run", "true"], "and got 1"),
        (["--run", "true", "--run", " "], "a whole command"),
        (["a.json", "b.json"], "cannot read a.json"),
        ([".", "."], "holds no records"),
        (["/bin/true", "/bin/true"], "neither a record nor a Python"),
    ],
)
def test_a_mistake_gets_a_clear_message(tmp_path, arguments, message):
    result = unspin("diff", *arguments, cwd=tmp_path, check=False)
    assert result.returncode == 2
    assert message in result.stderr
