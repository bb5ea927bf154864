"""Sanitizers, debuggers and profilers, which have their own ideas about preloads."""

import json
import platform
import re
import shutil
import sysconfig

import pytest

from tests.launch.conftest import PROGRAMS
from tests.support.commands import PYTHON, UNSPIN, run, run_with_stats, unspin
from tests.support.compiling import build
from tests.support.waiting import wait_for

pytestmark = pytest.mark.heavy

# Sanitizers need fixed address ranges, which a kernel that randomizes widely may already have used.
FIXED_ADDRESSES = ("setarch", platform.machine(), "--addr-no-randomize")
AS_GRANDCHILD = ("sh", "-c", 'sh -c \'"$@"; exit $?\' sh "$@"; exit $?', "sh", *FIXED_ADDRESSES)


def checked(folder, *flags, compiler="gcc"):
    return build(PROGRAMS / "checked.c", folder / "checked", "-g", *flags, compiler=compiler)


def tool(name):
    return shutil.which(name) or shutil.which(name, path=sysconfig.get_path("scripts")) or pytest.skip(f"needs {name}")


@pytest.fixture(scope="module")
def with_asan(tmp_path_factory):
    return checked(tmp_path_factory.mktemp("asan"), "-fsanitize=address")


@pytest.mark.parametrize("sanitizer", ["address", "leak", "undefined"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_correct_program_passes_its_sanitizer_on_our_runtime(compiler, sanitizer, tmp_path):
    program = checked(tmp_path, f"-fsanitize={sanitizer}", compiler=compiler)
    # A count makes the runtime set variables, which takes memory that it can never free.
    result, stats = run_with_stats(*AS_GRANDCHILD, program, flags=["--threads", "3"])
    assert (result.stdout, result.stderr, stats["regions"]) == ("99 unset\n", "", 1)


def test_a_forked_child_is_not_blamed_for_the_pool_that_it_left(with_asan):
    result, stats = run_with_stats(*FIXED_ADDRESSES, with_asan, "fork")
    assert ("leaked in" in result.stderr, stats["regions"]) == (False, 1)


def test_clangs_shared_asan_starts(tmp_path):
    folder = run(tool("clang"), "-print-runtime-dir").stdout.strip()
    program = checked(tmp_path, "-fsanitize=address", "-shared-libasan", f"-Wl,-rpath,{folder}", compiler="clang")
    result, stats = run_with_stats(*FIXED_ADDRESSES, program)
    assert (result.stdout, stats["regions"]) == ("99 unset\n", 1)


@pytest.mark.parametrize(("bug", "report"), [("overflow", "heap-buffer-overflow"), ("leak", "detected memory leaks")])
@pytest.mark.parametrize("launcher", [["run"], ["doctor", "--"], ["doctor", "--", UNSPIN, "run"]], ids=len)
def test_asan_still_finds_bugs(with_asan, launcher, bug, report):
    assert report in unspin(*launcher, *AS_GRANDCHILD, with_asan, bug, check=False).stderr


def test_options_that_a_script_or_the_program_gives_to_asan_hold(with_asan, tmp_path):
    result = unspin("run", "env", "ASAN_OPTIONS=exitcode=42", *FIXED_ADDRESSES, with_asan, "leak", check=False)
    assert (result.returncode, result.stdout) == (42, "99 exitcode=42\n")
    program = checked(tmp_path, "-fsanitize=address", '-DDEFAULT_EXIT_CODE="43"')
    assert unspin("run", *AS_GRANDCHILD, program, "overflow", check=False).returncode == 43


def test_asan_still_refuses_an_order_that_is_wrong_without_us(with_asan, tmp_path):
    result = unspin("run", *FIXED_ADDRESSES, with_asan, env={"LD_PRELOAD": "libm.so.6"}, check=False)
    assert "does not come first" in result.stderr
    late = build(PROGRAMS / "checked.c", tmp_path / "late.so", "-shared", "-fPIC", "-fsanitize=address")
    result = unspin("run", PYTHON, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", late, check=False)
    assert "does not come first" in result.stderr


def test_doctor_and_verify_see_a_program_with_asan(with_asan, tmp_path):
    unspin("doctor", "--format", "json", "-o", tmp_path / "report", "--", *FIXED_ADDRESSES, with_asan)
    report = (tmp_path / "report").read_text()
    assert json.loads(report) and "libgomp" in report and "did not report" not in report
    unspin("verify", "--quick", "--", *FIXED_ADDRESSES, with_asan)


def test_valgrind_finds_no_fault_of_ours(tmp_path):
    valgrind = (tool("valgrind"), "-q", "--error-exitcode=9", "--leak-check=full", "--errors-for-leak-kinds=definite")
    program = checked(tmp_path)
    result, stats = run_with_stats(*valgrind, program, flags=["--threads", "3"])
    assert (result.stdout, stats["regions"]) == ("99 unset\n", 1)
    assert unspin("run", *valgrind, program, "overflow", check=False).returncode == 9


def test_heaptrack_records_the_program(tmp_path):
    no_screen = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}  # it would open its window at the end
    _, stats = run_with_stats(tool("heaptrack"), "-o", tmp_path / "heap", checked(tmp_path), "leak", env=no_screen)
    (recording,) = tmp_path.glob("heap.*")
    assert "checked.c" in run(tool("heaptrack_print"), "--print-leaks", "1", recording).stdout
    assert stats["regions"] == 1


@pytest.mark.parametrize("subcommand", ["run", "doctor"])
def test_loading_libraries_cannot_deadlock_with_a_heap_profiler(tmp_path, subcommand):
    profiler = build(PROGRAMS / "unwinding_malloc.c", tmp_path / "profiler.so", "-shared", "-fPIC", openmp=False)
    profiled = ("sh", "-c", f'LD_PRELOAD={profiler}:$LD_PRELOAD exec "$@"', "sh")
    said = unspin(subcommand, "--", *profiled, PYTHON, "-c", "import sklearn.cluster").stdout
    assert re.search(r"\d+ walks, (\d+) under the lock", said)[1] == "0"


def test_gdb_stops_in_a_region_and_unwinds_through_us(with_asan):
    commands = [f"-ex={each}" for each in ("break main._omp_fn.0 if $_thread == 1", "run", "bt")]
    frames = unspin("run", tool("gdb"), "-nx", "-batch", *commands, with_asan).stdout.partition("\n#0")[2]
    assert "libunspin.so" in frames and " in main (" in frames


def test_gdb_follows_the_launcher_into_the_program(tmp_path):
    commands = [f"-ex={each}" for each in ("set breakpoint pending on", "break leak", "run", "info sharedlibrary")]
    launch = (PYTHON, "-m", "unspin", "run", checked(tmp_path), "leak")
    said = run(tool("gdb"), "-nx", "-batch", *commands, "--args", *launch).stdout
    assert "Breakpoint 1, leak ()" in said and "libunspin.so" in said


def test_memray_records_a_program_whose_waits_are_cured(tmp_path):
    code = "import numpy; matrix = numpy.ones((1000, 1000)); print((matrix @ matrix)[0, 0])"
    result, stats = run_with_stats(tool("memray"), "run", "-q", "--native", "-o", tmp_path / "heap", "-c", code)
    run(tool("memray"), "stats", "--json", "-o", tmp_path / "heap.json", tmp_path / "heap")
    assert json.loads((tmp_path / "heap.json").read_text())["total_bytes_allocated"] > 16_000_000
    assert result.stdout == "1000.0\n" and stats["openblas"]


def test_the_program_that_py_spy_starts_gets_the_runtime(tmp_path):
    code = "import ctypes, time; time.sleep(1); print('loaded', hasattr(ctypes.CDLL(None), 'unspin_enable'))"
    samples, said = tmp_path / "samples", ""
    recording = ("record", "--format", "raw", "--idle", "-o", samples)

    def has_sampled():
        """py-spy gives up on a Python that is slow to start, and misses one that ends while py-spy has no CPU."""
        nonlocal said
        # Its exit status depends on who reaps the program first.
        said = unspin("run", tool("py-spy"), *recording, "--", PYTHON, "-c", code, check=False).stdout
        return samples.exists() and "<module> (<string>" in samples.read_text()

    wait_for(has_sampled)
    assert "loaded True" in said
