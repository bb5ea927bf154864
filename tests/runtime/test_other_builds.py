"""The programs again, on both libraries built with each sanitizer, and on the runtime from clang and for aarch64."""

import shutil
from pathlib import Path

import pytest

from tests.kmp.harness import FROM_GCC, PORTABLE, as_in_conda, clang_programs, needs_x86
from tests.observe import support as observing
from tests.runtime.harness import CPUS, Programs, assert_same_lines, folded, names_in, on_ours, on_stock, served
from tests.runtime.hazards import EXPECTING_GUESTS, cases_of
from tests.runtime.plugins import Plugins
from tests.runtime.random_programs import program
from tests.support.commands import run
from tests.support.compiling import build
from tests.support.runtime_builds import (
    CROSS_COMPILERS,
    SANITIZER_OPTIONS,
    SANITIZERS,
    built_by_clang,
    emulated,
    preloading,
    sanitized,
    sanitized_libraries,
    sanitizer_flags,
    support_library,
)

pytestmark = pytest.mark.heavy

THREADS = {"OMP_NUM_THREADS": 4}
FINDINGS = {"thread": "data race", "address": "heap-use-after-free", "undefined": "signed integer overflow"}
# ThreadSanitizer cannot see the locks inside LLVM's runtime.
BESIDE_LLVM = {
    "OMP_TOOL": "disabled",
    "TSAN_OPTIONS": f"{SANITIZER_OPTIONS['TSAN_OPTIONS']} ignore_noninstrumented_modules=1",
}
SURVIVORS = [
    "surviving/signals.c",
    "surviving/thread_turnover.c",
    "surviving/overlapping_ordered.c",
    "surviving/outside_events.c",
    "surviving/all_memory.c",
]
NAMES = [name for name in names_in("served") if not name.endswith(".f90")] + SURVIVORS

only_sanitizers = pytest.mark.parametrize("variant", SANITIZERS, indirect=True)


class Variant:
    """One build of the runtime, with the way to compile and start programs for it."""

    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        if name in SANITIZERS:
            self.prefix, self.flags, self.compilers = sanitized(name), sanitizer_flags(name), {}
        elif name == "clang":
            self.prefix, self.flags, self.compilers = built_by_clang(), (), {}
        else:
            self.prefix, self.flags, self.compilers = emulated(), (), CROSS_COMPILERS
        self.programs = Programs(folder, *self.flags, compilers=self.compilers)

    def run(self, *command, env=None):
        return served(*self.prefix, *command, env=THREADS | SANITIZER_OPTIONS | (env or {}))

    def fold(self, *command, env=None):
        """Runs a command in the random mode, unless a sanitizer would prevent folding."""
        if self.name in SANITIZERS:
            return self.run(*command, env=env)
        return folded(*self.prefix, *command, env=THREADS | (env or {}))

    def observe(self, *command, env=None):
        """Runs a command under `doctor` with this build's observer, and returns what it saw of the first process."""
        # The observer has to start each thread after the sanitizer has set it up, so it stands in front.
        libraries = [sanitized_libraries(self.name) / "libunspin_observer.so", support_library(self.name)]
        if self.name == "thread":  # which cannot see how libgomp orders its threads
            libraries.append(sanitized_libraries(self.name) / "libunspin.so")
        options = SANITIZER_OPTIONS | {"ASAN_OPTIONS": "verify_asan_link_order=0 detect_leaks=0"}
        record, result = observing.doctor("--", *preloading(*libraries), *command, env=THREADS | options | (env or {}))
        assert result.returncode == 0, result.stderr
        return record.processes[0]


@pytest.fixture(scope="module", params=[*SANITIZERS, "clang", "aarch64"])
def variant(request, tmp_path_factory):
    return Variant(request.param, tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("name", NAMES)
def test_program_passes(variant, programs, name):
    check = variant.run if "signals" in name else variant.fold  # pthread_kill ends folding
    output = check(variant.programs[name])
    assert output
    if name not in SURVIVORS:
        assert_same_lines(output, on_stock(programs[name], env=THREADS).stdout)


@only_sanitizers
def test_sanitizer_finds_a_planted_fault(variant):
    with pytest.raises(AssertionError, match=FINDINGS[variant.name]):
        variant.run(variant.programs["surviving/faulty.c"])


@only_sanitizers  # qemu-user cannot start threads in the child of a threaded process
def test_forks(variant):
    # A child cannot free what its parent's other threads held.
    assert variant.run(variant.programs["surviving/forks_deep.c"], env={"ASAN_OPTIONS": "detect_leaks=0"}) == "done\n"


def test_cancellation(variant):
    assert "0 escaped" in variant.fold(variant.programs["configured/cancellation.c"], env={"OMP_CANCELLATION": "true"})


@pytest.mark.parametrize("variant", ["clang", "aarch64"], indirect=True)
def test_folded_members_keep_their_state_and_are_rescued(variant):
    going_home = [("folded/kernel_thread.c", case) for case in ("id_by_syscall", "signal_mask")]
    for name, case in [*cases_of("member_state.c", "exceptions.cpp", "waits.c"), *going_home]:
        assert variant.fold(variant.programs[name], case, env=EXPECTING_GUESTS).endswith("done\n")


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@only_sanitizers
@pytest.mark.alone
def test_parting_members_that_poll(variant):
    command = ("taskset", "-c", f"{CPUS[0]},{CPUS[1]}", *variant.prefix, variant.programs["configured/polling.c"])
    assert int(on_ours(*command, "mkl", env=SANITIZER_OPTIONS)[0].stdout) > 20


def test_bound_members(variant):
    bound = {"OMP_PROC_BIND": "spread,close", "OMP_DISPLAY_AFFINITY": "true"}
    assert "place 0" in variant.run(variant.programs["configured/placement.c"], env=bound)


@pytest.mark.parametrize("seed", range(4))
def test_random_program(variant, tmp_path, seed):
    source = tmp_path / "random.c"
    source.write_text(program(seed))
    expected = on_stock(build(source, tmp_path / "plain", "-O0"), env=THREADS).stdout
    binary = build(source, tmp_path / "variant", "-O0", *variant.flags, compiler=variant.compilers.get(".c"))
    assert_same_lines(variant.fold(binary), expected)


@only_sanitizers
@pytest.mark.parametrize(
    "habit", ["regions 200", "churn 100", "counts", "callers 4", "fork exec", "children 3", "narrow 0.05", "late 0.05"]
)
def test_observer_follows_a_habit(variant, habit):
    # The program's own writes race on purpose, so it is linked to the sanitizer but not checked by it.
    habits = build(observing.program("habits.c", "-c"), variant.folder / "habits", *variant.flags, compiler="gcc")
    process = variant.observe(habits, *habit.split())
    assert "gnu" in [library.openmp for library in process.libraries]


@only_sanitizers
@pytest.mark.parametrize(
    "name",
    [
        "served/combined_forms.c",
        "served/nesting.c",
        "served/callers.c",
        "surviving/signals.c",
        "surviving/thread_turnover.c",
    ],
)
def test_observer_counts_regions(variant, name):
    assert sum(site.calls for site in variant.observe(variant.programs[name]).sites) > 0


@only_sanitizers
def test_sanitizer_still_finds_a_planted_fault_behind_the_observer(variant):
    with pytest.raises(AssertionError, match=FINDINGS[variant.name]):
        variant.observe(variant.programs["surviving/faulty.c"])


@needs_x86
@only_sanitizers
def test_llvms_interface_is_clean(variant, tmp_path):
    # Only our runtime is instrumented, by gcc, but the sanitizer has to start before the first library does.
    library = Path(support_library(variant.name))
    from_clang = clang_programs(tmp_path, *library.parent.glob(f"{library.stem}_preinit.o"), library)
    for name in PORTABLE:
        variant.run(from_clang[name], env=BESIDE_LLVM)
    for setting in ({"KMP_AFFINITY": "compact"}, {"OMP_PROC_BIND": "spread,close"}, {"OMP_DYNAMIC": "true"}):
        variant.run(from_clang["../../kmp/programs/places.c"], env=BESIDE_LLVM | setting)
    variant.run(from_clang["../../kmp/programs/sums.c"], env=BESIDE_LLVM | {"KMP_DETERMINISTIC_REDUCTION": "true"})


@needs_x86
@only_sanitizers
def test_gccs_code_on_llvms_runtime_is_clean(variant, tmp_path):
    env = BESIDE_LLVM | as_in_conda(tmp_path)
    # These programs are instrumented, and one is all about that runtime's locks.
    for name in (name for name in FROM_GCC if variant.name != "thread" or "exclusion" not in name):
        variant.run(variant.programs[name], env=env)
    variant.run(variant.programs["served/doacross.c"], "inside", env=env)


@needs_x86
@only_sanitizers
def test_several_runtimes_are_clean(variant, tmp_path):
    loads, runs = "local:llvm local:intel global:a lazy:unversioned", "run:llvm run:intel run:a run:unversioned"
    command = Plugins(tmp_path, *variant.flags).command(f"{loads} {runs} {runs}")
    # The leak check crashes on the thread-local storage of these libraries.
    env = BESIDE_LLVM | {"KMP_DUPLICATE_LIB_OK": "true", "ASAN_OPTIONS": "detect_leaks=0"}
    assert variant.run(*command, env=env).count("4 members") == 8


def llvms_runtime_for_aarch64(folder):
    """Debian's, fetched with package lists of the test's own, so that the machine's stay as they are."""
    if not shutil.which("apt-get"):
        pytest.skip("apt-get is not installed")
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::Cache": folder}
    settings |= {"Dir::State::Lists": folder / "lists", "Dir::State::Status": folder / "status"}
    apt = ("apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items()))
    run(*apt, "update", timeout=280)
    run(*apt, "download", f"libomp5-{run('clang', '-dumpversion').stdout.partition('.')[0]}", cwd=folder)
    run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
    return next(folder.glob("usr/lib/llvm-*/lib/libomp.so.5"))


@needs_x86
@pytest.mark.parametrize("variant", ["aarch64"], indirect=True)
def test_llvms_interface_on_aarch64(variant, tmp_path):
    runtime = llvms_runtime_for_aarch64(tmp_path / "debian")
    (tmp_path / "lib").mkdir()
    for name in ("libomp.so", "libomp.so.5", "libgomp.so.1"):
        (tmp_path / "lib" / name).symlink_to(runtime)
    env, stock = THREADS | {"LD_LIBRARY_PATH": tmp_path / "lib"}, variant.prefix[:-2]
    from_clang = clang_programs(tmp_path, "--target=aarch64-linux-gnu", f"-L{tmp_path / 'lib'}")
    for binary in [*(from_clang[name] for name in PORTABLE), *(variant.programs[name] for name in FROM_GCC)]:
        assert_same_lines(variant.fold(binary, env=env), on_stock(*stock, binary, env=env).stdout)
