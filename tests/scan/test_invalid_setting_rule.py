import pytest

from tests.rules.fixes import applied
from tests.scan.installs import findings_of, report_of
from tests.support.commands import PYTHON
from unspin.record.environment import Environment, Package
from unspin.record.model import Record
from unspin.rules import judge
from unspin.rules._shared.spelling import likely_meant


def invalid_settings(variables, packages=()):
    environment = Environment(packages=tuple(Package(name, "1", "pip") for name in packages))
    findings = judge(Record(variables=variables, environment=environment))
    return [finding for finding in findings if finding.rule == "invalid-setting"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *((slip, "OMP_NUM_THREADS") for slip in ("OMP_NUM_THREAD", "OMP_NUMTHREADS", "omp_num_threads", "OMP_THREADS")),
        *((slip, "OMP_NUM_THREADS") for slip in ("OPM_NUM_THREADS", "OPENMP_NUM_THREADS", "OMP_NUM_THRAEDS")),
        ("OPEN_BLAS_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
        ("POLARS_NUM_THREADS", "POLARS_MAX_THREADS"),
        ("KMP_BLOCK_TIME", "KMP_BLOCKTIME"),
        *((real, None) for real in ("OMP_NUM_THREADS", "OMP_NUM_TEAMS", "OMP_DISPLAY_ENV", "KMP_SETTINGS", "nproc")),
        *((other, None) for other in ("JULIA_NUM_THREADS", "MY_NUM_THREADS", "NUM_THREADS", "MKL_NUM_STRIPES", "PATH")),
    ],
)
def test_recognises_slips_and_leaves_other_variables_alone(name, meant):
    assert likely_meant(name) == meant


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"OMP_NUM_THREADS": ""}, "is empty"),
        ({"OMP_NUM_THREADS": "0"}, "is '0'"),
        ({"MKL_NUM_THREADS": "2.5"}, "a whole number"),
        ({"OMP_WAIT_POLICY": "sleepy"}, "active or passive"),
        ({"OMP_NUM_THREADS": "8", "OMP_THREAD_LIMIT": "2"}, "overrides OMP_NUM_THREADS=8"),
        ({"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": "200"}, "still spin"),
    ],
)
def test_warns_of_a_setting_that_does_not_work(variables, words):
    (finding,) = invalid_settings(variables)
    assert finding.severity == "warning"
    assert words in finding.summary


@pytest.mark.parametrize(("packages", "severity"), [(["torch"], "warning"), ([], "info")])
def test_mkls_count_overriding_openmps_matters_most_with_pytorch(packages, severity):
    (finding,) = invalid_settings({"MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "2"}, packages)
    assert (finding.severity, finding.fix) == (severity, "unset MKL_NUM_THREADS")


@pytest.mark.parametrize(
    "variables",
    [
        {"OMP_NUM_THREADS": "4,2", "OMP_PROC_BIND": "spread,close"},
        {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2", "NUMEXPR_MAX_THREADS": "64"},
        {"NPROC": "auto"},
    ],
)
def test_is_quiet_for_good_settings(variables):
    assert invalid_settings(variables) == []


def test_a_slip_in_the_environment_gets_a_fix(tmp_path):
    (finding,) = report_of("--site-packages", tmp_path, env={"OMP_THREADS": "2"})["findings"]
    assert finding["fix"] == "unset OMP_THREADS; export OMP_NUM_THREADS=2"
    assert not invalid_settings(applied(finding["fix"], {"OMP_THREADS": "2"}))


def test_a_slip_in_the_program_is_found_with_its_line(tmp_path):
    (tmp_path / "job.py").write_text("import os\n\nos.environ['OMP_NUM_THREAD'] = '1'\n")
    (finding,) = findings_of(report_of("--", PYTHON, tmp_path / "job.py"), "invalid-setting")
    assert "line 3 of" in finding["evidence"][0]
