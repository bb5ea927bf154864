"""Real builds keep their bits, in all the ways that programs use them."""

import glob
import hashlib
import os
import sysconfig

import pytest

from tests.openblas.builds import ALL, ROBUST, WITH_OWN_POOL, beside, cured, needs, openblas, refused
from tests.runtime.harness import ONE_CPU, needs_two_cpus
from tests.support.commands import PYTHON, run, unspin
from tests.support.conda import conda_environment

# It changes no result, and spares a busy machine stock's spinning.
STOCK = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": 4}


def assert_stocks_bits(library, *command):
    expected = run(*command, library, env=STOCK | beside(library)).stdout
    assert len(expected.split()) > 3
    assert cured(*command, library, env=beside(library)) == expected


def one_digest(client, library):
    return run(client, "once", library, env=STOCK | beside(library)).stdout


@needs_two_cpus
@pytest.mark.parametrize("name", ALL)
def test_concurrent_callers_get_stocks_bits(program, name):
    assert_stocks_bits(openblas(name), program("client"), "callers")


@pytest.mark.parametrize("cpus", [(), ONE_CPU], ids=["all-cpus", "one-cpu"])
@pytest.mark.parametrize("name", ROBUST)
def test_a_count_that_changes_gives_stocks_bits(program, name, cpus):
    assert_stocks_bits(openblas(name), *cpus, program("client"), "resize")


@pytest.mark.parametrize("name", ROBUST)
def test_children_forked_before_and_after_the_pool_starts(program, name):
    # On stock, an OpenMP build's child hangs.
    library = openblas(name)
    assert cured(program("client"), "fork", library, env=beside(library)) == one_digest(program("client"), library) * 5


@pytest.mark.parametrize("name", WITH_OWN_POOL)
def test_a_library_that_is_unloaded_and_loaded_again(program, name):
    library = openblas(name)
    before = hashlib.sha256(library.read_bytes()).digest()
    digests = cured(program("client"), "dlclose", library, env=beside(library))
    assert digests == one_digest(program("client"), library) * 13
    assert hashlib.sha256(library.read_bytes()).digest() == before


@pytest.mark.parametrize("name", ALL)
def test_an_exact_count_holds_on_one_cpu(program, name):
    library = openblas(name)
    command = ("run", "--threads", 3, *ONE_CPU, program("client"), "count", library)
    on_three = run(program("client"), "resize", library, env=STOCK | beside(library)) if name in ROBUST else None
    count, digest = unspin(*command, env=beside(library)).stdout.split()
    assert count == "3"
    assert on_three is None or digest == on_three.stdout.split()[2]


_BLIS_PRODUCT = """
import ctypes, hashlib, sys
size, one = ctypes.byref(ctypes.c_int64(300)), ctypes.byref(ctypes.c_double(1))
a, c = ((ctypes.c_double * 90000)(*(1 / (index + 1) for index in range(90000))) for _ in range(2))
for _ in range(20):
    ctypes.CDLL(sys.argv[1]).dgemm_(b"N", b"N", size, size, size, one, a, size, a, size, one, c, size)
print(hashlib.sha256(c).hexdigest())
"""


@pytest.mark.heavy
def test_blis_2_is_cured_behind_its_table():
    library = conda_environment("blis=2.0=pthreads*") / "lib/libblis.so"
    command, env = (PYTHON, "-c", _BLIS_PRODUCT, library), {"BLIS_NUM_THREADS": 2}
    assert cured(*command, env=env) == run(*command, env=env).stdout


@pytest.mark.parametrize("kind", ["pthread", "openmp"])
def test_blis_is_cured_likewise(kind):
    libraries = glob.glob(f"/usr/lib/*/blis-{kind}/libblis.so.4") or pytest.skip(f"libblis4-{kind} is not installed")
    command, env = (PYTHON, "-c", _BLIS_PRODUCT, libraries[0]), {"BLIS_NUM_THREADS": 2}
    assert cured(*command, env=env) == run(*command, env=env).stdout


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["pthread", "openmp"])
@pytest.mark.parametrize(
    "command",
    [
        ("Rscript", "-e", 'set.seed(1); a <- matrix(rnorm(9e4), 300); cat(sprintf("%a", solve(crossprod(a))[, 1]))'),
        ("octave-cli", "--norc", "--eval", "randn('state', 1); a = randn(300); disp(num2hex(((a' * a) \\ a)(:, 1)))"),
    ],
    ids=["R", "Octave"],
)
def test_r_and_octave(command, kind):
    needs(command[0])
    folder = openblas(f"debian-{kind}").parent
    env = {"LD_LIBRARY_PATH": folder, "R_LD_LIBRARY_PATH": f"{folder}:/usr/lib/R/lib", "OMP_NUM_THREADS": 2}
    output = cured(*command, env=env)
    assert len(output.split()) == 300
    assert output == run(*command, env=env | STOCK).stdout


def test_the_option_turns_off_this_part_alone(program):
    command = (program("client"), "once", openblas("numpy"))
    assert refused(*command, flags=["--keep-openblas"]) == (run(*command).stdout, "UNSPIN_KEEP_OPENBLAS is set")
    assert refused(*command, env={"UNSPIN_KEEP_OPENBLAS": 1})[1] == "UNSPIN_KEEP_OPENBLAS is set"
    kept = unspin("run", "--keep-openblas", "true")
    assert "short OpenBLAS spin" in kept.stderr
    assert "adaptive OpenMP runtime" in kept.stderr
    assert "adaptive OpenBLAS" not in kept.stderr
    assert "adaptive OpenBLAS" in unspin("run", "true").stderr


def test_a_system_that_forbids_new_code_gets_the_library_as_it_is(program):
    command = (program("client"), "once", openblas("numpy"))
    output, reason = refused(program("no_new_code"), *command)
    assert output == run(*command).stdout
    assert reason == "the system forbids new code (Operation not permitted)"
    assert reason in run(program("no_new_code"), PYTHON, "-m", "unspin", "run", "--dry-run", PYTHON).stdout


def test_a_dry_run_names_each_copy_of_the_environment():
    lines = unspin("run", "--dry-run", PYTHON, "train.py").stdout.splitlines()
    is_free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")  # whose faiss has OpenBLAS linked into its module
    for name in ("numpy", "scipy") if is_free_threaded else ("numpy", "scipy", "faiss"):
        assert f"OpenBLAS {openblas(name).resolve()} will be cured" in lines
    kept = unspin("run", "--dry-run", "--keep-openblas", PYTHON).stdout
    assert f"{openblas('numpy').resolve()} will be left as it is: UNSPIN_KEEP_OPENBLAS is set" in kept


def test_a_dry_run_names_no_copy_that_the_command_cannot_load(tmp_path):
    def copies(*command):
        lines = unspin("run", "--dry-run", "--", *command).stdout.splitlines()
        return {line.split()[1] for line in lines if line.startswith("OpenBLAS /")}

    system, numpy = (str(openblas(name).resolve()) for name in ("debian-pthread", "numpy"))
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    links = ("-Wl,--no-as-needed", system, f"-Wl,-rpath,{os.path.dirname(system)}")
    run("gcc", tmp_path / "main.c", "-o", tmp_path / "linked", *links)
    assert copies("ls", PYTHON) == set()
    assert copies("nice", tmp_path / "linked") == {system}
    of_python = copies("sh", "-c", f"{PYTHON} train.py")
    assert numpy in of_python and system not in of_python


_WORKER_STATE = """
import os, time, numpy
matrix = numpy.ones((300, 300))
matrix @ matrix
(worker,) = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
for _ in range(2000):
    if (state := open(f"/proc/self/task/{worker}/stat").read().split()[2]) == "S":
        break
    time.sleep(0.01)
print(state)
"""


@needs_two_cpus
@pytest.mark.parametrize("timeout", [{}, {"OPENBLAS_THREAD_TIMEOUT": 25}])
def test_an_idle_worker_goes_to_sleep(timeout):
    assert cured(PYTHON, "-c", _WORKER_STATE, env={"OPENBLAS_NUM_THREADS": 2} | timeout) == "S\n"
