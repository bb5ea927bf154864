import pytest

from tests.report.records import run_record
from tests.scan.installs import bundling_package, conda_package, elf
from tests.support.commands import PYTHON, unspin
from unspin.diagnosis import diff, doctor

FORMATS = ("text", "json", "markdown", "html")


@pytest.mark.parametrize("output_format", FORMATS)
def test_nothing_private_is_left_in_any_format(output_format):
    record = run_record("secret", "secrethost.example", openmp="llvm", LD_PRELOAD="libsecret.so", OMP_PLACES="/secret")
    for result in (doctor(record=record), diff(record, run_record()), diff({"secret": record}, record, run_record())):
        assert "secret" in result.render(output_format, redact=False, verbose=True)
        assert "secret" not in result.render(output_format, redact=True, verbose=True)


def test_markdown_is_redacted_by_default_and_keeps_the_runtimes():
    markdown = doctor(record=run_record("secret", openmp="llvm")).render("markdown")
    assert "secret" not in markdown
    assert "libomp.so" in markdown


def test_a_redacted_environment_has_the_same_faults(tmp_path):
    prefix = tmp_path / "secret"
    site = prefix / "lib/python3.12/site-packages"
    conda_package(prefix, "intel-openmp", elf(prefix / "lib/libiomp5.so"))
    bundling_package(site, "alpha", "libomp-1a.so")
    diagnosis = doctor(site_packages=site).redacted()
    assert "secret" not in diagnosis.render("json")
    (finding,) = (found for found in diagnosis.findings if found.severity == "error")
    assert "alpha 1.0 (pip): site-packages/alpha.libs/libomp-1a.so" in "\n".join(finding.evidence)


def test_a_real_run_is_saved_without_other_variables_and_redacted_on_request(tmp_path):
    script = tmp_path / "secret_job.py"
    script.write_text("import os, numpy as secret\nos.environ['OMP_NUM_THREADS'] = secret_count = '1'\n")
    full, shared = tmp_path / "full.json", tmp_path / "shared.json"
    unspin("doctor", "--save", full, "--", PYTHON, script, "--secret", env={"API_TOKEN": "hunter2"})
    assert "secret_count" in full.read_text()
    assert "hunter2" not in full.read_text()
    report = unspin("doctor", "--record", full, "--redact", "--save", shared, "--verbose").stdout
    assert "secret" not in shared.read_text() + report
    assert str(tmp_path) not in shared.read_text() + report
    rules = [[finding.rule for finding in doctor(record=path).findings] for path in (full, shared)]
    assert rules[0] == rules[1]
