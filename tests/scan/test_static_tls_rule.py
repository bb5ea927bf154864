import venv

import pytest

from tests.scan.installs import elf, findings_of, report_of
from tests.support.commands import run
from unspin.record.environment import Environment, StaticTls
from unspin.record.model import Record
from unspin.rules import judge

LOAD_ALL = "import ctypes, sys; [ctypes.CDLL(path) for path in sys.argv[1:]]"


def install(folder, sizes):
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    source = '__attribute__((tls_model("initial-exec"))) static __thread char b[%d]; char *f(void) { return b; }'
    libraries = [elf(site / f"part{index}.so", source=source % size) for index, size in enumerate(sizes)]
    return folder / "bin/python", libraries


def test_predicts_a_real_failure_and_its_fix_works(tmp_path):
    python, libraries = install(tmp_path, [1024, 1024, 512])
    assert "static TLS block" in run(python, "-c", LOAD_ALL, *libraries, check=False).stderr
    (finding,) = findings_of(report_of("--python", python), "static-tls")
    assert "2,560 bytes" in finding["summary"]

    with_fix = ["sh", "-c", finding["fix"] + '; exec "$@"', "sh"]
    run(*with_fix, python, "-c", LOAD_ALL, *libraries)
    tunables = run(*with_fix, "printenv", "GLIBC_TUNABLES").stdout.strip()
    assert report_of("--python", python, env={"GLIBC_TUNABLES": tunables})["findings"] == []


def test_is_quiet_where_everything_fits(tmp_path):
    python, libraries = install(tmp_path, [512, 512])
    run(python, "-c", LOAD_ALL, *libraries)
    assert report_of("--python", python)["findings"] == []


@pytest.mark.parametrize(("loaded", "expected"), [(1, 0), (3, 1)])
def test_a_run_is_blamed_only_if_it_failed(tmp_path, loaded, expected):
    python, libraries = install(tmp_path, [1024, 1024, 512])
    report = report_of("--", python, "-c", LOAD_ALL, *libraries[:loaded], check=False)
    assert len(findings_of(report, "static-tls")) == expected


def test_an_old_glibc_is_told_to_preload_the_largest():
    libraries = (StaticTls("/a/small.so", 800), StaticTls("/a/large.so", 1200))
    (finding,) = judge(Record(environment=Environment(libc="glibc 2.28", static_tls=libraries)))
    assert finding.fix.startswith("export LD_PRELOAD=/a/large.so$")
