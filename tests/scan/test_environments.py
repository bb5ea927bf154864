import os
import venv
from pathlib import Path

import pytest

from tests.scan.installs import bundling_package, conda_package, elf, macho, pe, pip_package, report_of, write
from tests.support.commands import PYTHON, unspin
from unspin.scan.survey import scan_folder, scan_python


def summary(environment):
    return {
        (runtime.pool, runtime.package and runtime.package.label): sorted(
            Path(link.path).name for link in environment.users_of(runtime)
        )
        for runtime in environment.runtimes
    }


def test_names_who_brought_each_runtime_and_what_loads_it(tmp_path):
    runtime = bundling_package(tmp_path, "alpha", "libgomp-1a2b.so.1")
    outer = elf(tmp_path / "alpha/outer.so", tmp_path / "alpha/core.so", "-Wl,-rpath,$ORIGIN")
    pip_package(tmp_path, "alpha", runtime, outer, tmp_path / "alpha/core.so")
    bundling_package(tmp_path, "beta", "libopenblas-3c4d.so")
    pip_package(tmp_path, "gamma", elf(tmp_path / "gamma/fast.so", "-lgomp"))
    assert summary(scan_folder(str(tmp_path), {})) == {
        ("gnu-openmp", "alpha 1.0 (pip)"): ["core.so", "outer.so"],
        ("openblas", "beta 1.0 (pip)"): ["core.so"],
        ("gnu-openmp", None): ["fast.so"],
    }


def test_a_conda_link_named_libgomp_counts_as_the_runtime_behind_it(tmp_path):
    site = tmp_path / "lib/python3.12/site-packages"
    runtime, alias = elf(tmp_path / "lib/libomp.so"), tmp_path / "lib/libgomp.so.1"
    alias.symlink_to("libomp.so")
    extension = elf(site / "alpha/core.so", "-lgomp", "-Wl,-rpath,$ORIGIN/../../..")
    conda_package(tmp_path, "llvm-openmp", runtime)
    conda_package(tmp_path, "mutex", alias)
    conda_package(tmp_path, "alpha", extension)
    pip_package(site, "alpha", extension, installer="conda")
    environment = scan_folder(str(site), {})
    assert summary(environment) == {("llvm-openmp", "llvm-openmp 2.0 (conda)"): ["core.so"]}
    assert environment.links[0].package.manager == "conda"


def test_the_library_path_beats_a_runpath(tmp_path):
    bundling_package(tmp_path / "site", "alpha", "libgomp.so.1")
    other = elf(tmp_path / "other/libgomp.so.1")
    environment = scan_folder(str(tmp_path / "site"), {"LD_LIBRARY_PATH": str(other.parent)})
    assert environment.links[0].runtimes == (str(other),)


def test_reads_macos_packages_with_accelerate_and_homebrew(tmp_path):
    accelerate = "/System/Library/Frameworks/Accelerate.framework/Versions/A/Accelerate"
    extension = macho(tmp_path / "alpha/core.so", ["@loader_path/.dylibs/libomp.dylib", accelerate])
    pip_package(tmp_path, "alpha", extension, macho(tmp_path / "alpha/.dylibs/libomp.dylib"))
    pip_package(tmp_path, "beta", macho(tmp_path / "beta/boost.dylib", ["@rpath/libomp.dylib"], ["/opt/homebrew/lib"]))
    assert summary(scan_folder(str(tmp_path))) == {
        ("llvm-openmp", "alpha 1.0 (pip)"): ["core.so"],
        ("llvm-openmp", None): ["boost.dylib"],
        ("accelerate", None): ["core.so"],
    }


def test_windows_names_match_in_any_case(tmp_path):
    files = pe(tmp_path / "alpha/core.pyd", ["VCOMP140.DLL"]), pe(tmp_path / "alpha/.libs/vcomp140.dll")
    pip_package(tmp_path, "alpha", *files)
    assert summary(scan_folder(str(tmp_path))) == {("microsoft-openmp", "alpha 1.0 (pip)"): ["core.pyd"]}


def test_scans_the_python_on_path_without_running_its_packages(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    bundling_package(site, "alpha", "libgomp-1a2b.so.1")
    trace = tmp_path / "ran"
    for name in ("alpha/__init__.py", "sitecustomize.py", "hook.pth"):
        (site / name).write_text(f"import os; os.mkdir({str(trace)!r})\n")
    text = unspin("doctor", env={"PATH": tmp_path / "env/bin"}).stdout
    assert str(tmp_path / "env/bin/python") in text
    assert "alpha 1.0 (pip)" in text
    assert not trace.exists()


def test_finds_the_runtimes_of_real_linux_wheels():
    environment = scan_python(PYTHON)
    brought = {(runtime.pool, runtime.package.name) for runtime in environment.runtimes if runtime.package}
    assert {("gnu-openmp", "scikit-learn"), ("openblas", "numpy"), ("openblas", "scipy")} <= brought
    assert not environment.unreadable


def test_damaged_and_oddly_named_files_do_not_stop_a_scan(tmp_path):
    site = tmp_path / "site"
    write(site / "cut/short.so", b"\x7fELF\x02\x01")
    (site / "dangling.so").symlink_to("nowhere")
    (site / "loop").symlink_to(".")
    os.mkfifo(site / "pipe.so")
    write(site / os.fsdecode(b"caf\xe9") / "libgomp.so.1", elf(tmp_path / "libgomp.so.1").read_bytes())
    record = report_of("--site-packages", site, "--save", tmp_path / "record.json")["record"]
    assert [runtime["pool"] for runtime in record["environment"]["runtimes"]] == ["gnu-openmp"]
    assert "short.so" in record["notes"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--python", "/no/such/python"], "there is no interpreter"),
        (["--python", "/bin/true"], "did not answer as Python 3 does"),
        (["--python", "/etc"], "no Python interpreter"),
        (["--site-packages", "/no/such/folder"], "there is no"),
        (["--site-packages", "/bin/true"], "is not a folder"),
    ],
)
def test_a_wrong_place_gets_a_clear_message(arguments, message):
    result = unspin("doctor", *arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
