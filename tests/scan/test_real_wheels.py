"""Published macOS and Windows wheels, fetched with pip."""

import pytest

from tests.scan.installs import findings_of, report_of
from tests.support.commands import PYTHON, run

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]
WHEELS = ("torch==2.13.0", "numpy==2.4.6", "scikit-learn==1.9.1", "lightgbm==4.7.0")


def scan_wheels(folder, platform):
    target = ["--platform", platform, "--python-version", "3.12", "--only-binary", ":all:", "--target", folder]
    run(PYTHON, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", *target, *WHEELS, timeout=800)
    report = report_of("--site-packages", folder)
    environment = report["record"]["environment"]
    assert "unreadable" not in environment
    return report, {(found["pool"], found.get("package", {}).get("name")) for found in environment["runtimes"]}


def test_macos_wheels_bring_copies_of_libomp_that_clash(tmp_path):
    report, runtimes = scan_wheels(tmp_path, "macosx_14_0_arm64")
    assert {("llvm-openmp", "torch"), ("llvm-openmp", "scikit-learn"), ("accelerate", None)} <= runtimes
    (finding,) = findings_of(report, "duplicate-openmp")
    assert finding["severity"] == "error"
    assert any("needed by lightgbm" in line for line in finding["evidence"])


def test_windows_wheels_bring_a_harmless_pair(tmp_path):
    report, runtimes = scan_wheels(tmp_path, "win_amd64")
    expected = {
        ("intel-openmp", "torch"),
        ("mkl", "torch"),
        ("microsoft-openmp", "scikit-learn"),
        ("openblas", "numpy"),
    }
    assert expected <= runtimes
    assert [finding["severity"] for finding in report["findings"]] == ["info"]
