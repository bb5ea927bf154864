import shutil
from pathlib import Path

import pytest

from tests.rules.fixes import applied
from tests.scan.installs import bundling_package, conda_package, elf, findings_of, macho, pe, pip_package, report_of
from tests.support.commands import PYTHON, run

# Each extension runs one parallel region on the runtime that its package bundles.
REGION = """
void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);
static void body(void *count) { __atomic_add_fetch((int *)count, 1, __ATOMIC_RELAXED); }
int members(void) { int count = 0; GOMP_parallel(body, &count, 2, 0); return count; }
"""
USE_BOTH = """
import ctypes, sys
print([ctypes.CDLL(f"{sys.argv[1]}/{name}/core.so").members() for name in ("alpha", "beta")])
"""


@pytest.fixture
def clashing_site(tmp_path):
    """Two packages, each with a renamed copy of the real libomp."""
    if not shutil.which("clang"):
        pytest.skip("clang is not installed")
    libomp = Path(run("clang", "-print-file-name=libomp.so.5").stdout.strip())
    if not libomp.is_file():
        pytest.skip("libomp is not installed")
    site = tmp_path / "it's a site"
    for name in ("alpha", "beta"):
        copy = site / name / f"libomp-{name[0]}.so"
        copy.parent.mkdir(parents=True)
        copy.write_bytes(libomp.read_bytes().replace(b"libomp.so.5\0", copy.name.encode() + b"\0"))
        pip_package(site, name, copy, elf(site / name / "core.so", copy, "-Wl,-rpath,$ORIGIN", source=REGION))
    return site


@pytest.mark.parametrize(
    ("first", "second", "severities"),
    [
        ("libomp.so", "libiomp5.so", ["error"]),
        ("libomp-1a.so", "libomp-2b.so", ["error"]),
        ("libgomp.so.1", "libiomp5.so", ["info"]),
        ("libgomp-1a.so.1", "libgomp-2b.so.1", ["info"]),
        ("libomp.so", "libomp.so", []),
        ("libomp.so", "libopenblas.so", []),
    ],
)
def test_tells_fatal_pairs_from_harmless_ones(tmp_path, first, second, severities):
    bundling_package(tmp_path, "alpha", first)
    bundling_package(tmp_path, "beta", second)
    assert [finding["severity"] for finding in report_of("--site-packages", tmp_path)["findings"]] == severities


def test_the_repair_cures_a_real_abort_and_can_be_undone(clashing_site):
    def use_both():
        return run(PYTHON, "-c", USE_BOTH, clashing_site, check=False)

    before = {path: path.read_bytes() for path in clashing_site.glob("*/*")}
    assert "Error #15" in use_both().stderr
    (finding,) = report_of("--site-packages", clashing_site)["findings"]
    for _ in range(2):  # pasting it again must not overwrite the backup
        run("sh", "-c", finding["fix"], check=False)
    assert use_both().stdout == "[2, 2]\n"
    assert report_of("--site-packages", clashing_site)["findings"] == []

    run("sh", "-c", finding["fix"].partition("# To undo:\n")[2].replace("# ", ""))
    assert {path: path.read_bytes() for path in clashing_site.glob("*/*")} == before


def test_a_program_that_aborts_on_two_runtimes_is_diagnosed(clashing_site):
    report = report_of("--", PYTHON, "-c", USE_BOTH, clashing_site, check=False)
    (finding,) = findings_of(report, "duplicate-openmp")
    assert finding["severity"] == "error"
    assert "The program died of SIGABRT." in finding["evidence"]


def test_hiding_a_real_clash_is_an_error(clashing_site):
    report = report_of("--site-packages", clashing_site, env={"KMP_DUPLICATE_LIB_OK": "TRUE"})
    assert [(found["rule"], found["severity"]) for found in report["findings"]] == [
        ("duplicate-lib-ok", "error"),
        ("duplicate-openmp", "error"),
    ]


@pytest.mark.parametrize(("value", "severities"), [("TRUE", ["warning"]), ("1", ["warning"]), ("FALSE", [])])
def test_turning_the_check_off_without_a_clash_is_a_warning(tmp_path, value, severities):
    report = report_of("--site-packages", tmp_path, env={"KMP_DUPLICATE_LIB_OK": value})
    assert [finding["severity"] for finding in report["findings"]] == severities
    for finding in report["findings"]:
        assert applied(finding["fix"], {"KMP_DUPLICATE_LIB_OK": value}) == {}


def test_the_line_that_turns_the_check_off_is_named(tmp_path):
    (tmp_path / "job.py").write_text("import os\nos.environ['KMP_DUPLICATE_LIB_OK'] = 'True'\n")
    (finding,) = findings_of(report_of("--", PYTHON, tmp_path / "job.py"), "duplicate-lib-ok")
    assert "line 2 of" in finding["evidence"][0]


def test_a_library_that_turns_the_check_off_is_not_the_users_fault():
    program = "import threadpoolctl, subprocess; subprocess.run(['sleep', '0.2'])"
    assert findings_of(report_of("--", PYTHON, "-c", program), "duplicate-lib-ok") == []


def test_on_macos_the_systems_copy_is_the_one_to_keep(tmp_path):
    bundled = macho(tmp_path / "alpha/libomp.dylib")
    pip_package(tmp_path, "alpha", bundled, macho(tmp_path / "alpha/core.so", ["@loader_path/libomp.dylib"]))
    pip_package(tmp_path, "beta", macho(tmp_path / "beta/core.so", ["@rpath/libomp.dylib"], ["/opt/homebrew/lib"]))
    (finding,) = report_of("--site-packages", tmp_path)["findings"]
    assert f"ln -s /opt/homebrew/lib/libomp.dylib {bundled}" in finding["fix"]


def test_on_windows_a_wheels_copy_clashes_with_condas_of_the_same_name(tmp_path):
    site = tmp_path / "Lib/site-packages"
    conda_package(tmp_path, "intel-openmp", pe(tmp_path / "Library/bin/libiomp5md.dll"))
    pip_package(site, "torch", pe(site / "torch/lib/libiomp5md.dll"))
    (finding,) = report_of("--site-packages", site)["findings"]
    assert finding["severity"] == "error"
    assert r'torch\lib\libiomp5md.dll" "libiomp5md.dll.unspin-backup"' in finding["fix"]
