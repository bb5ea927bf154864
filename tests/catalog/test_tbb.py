"""TBB reads no variable, so unspin holds a global_control. The machine here looks like one of 8 CPUs."""

import shutil
from pathlib import Path

import pytest

from tests.catalog.work import TBB, installed, load_tbb, python, tbb_client, work_on
from tests.support.commands import PYTHON, run, unspin
from tests.support.compiling import build

pytestmark = pytest.mark.heavy
LIMIT = "limit = lambda: tbb._ZN3tbb6detail2r127global_control_active_valueEi(0)\n"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return tbb_client(tmp_path_factory.mktemp("tbb"))


@pytest.fixture
def printed(client, half_of_eight):
    def run_code(code, flags=(), first=""):
        load = f"import ctypes, os\n{first}\nclient = ctypes.CDLL({str(client)!r})\n"
        result = python(load + code, flags, half_of_eight)
        assert result.stderr == ""  # TBB warns of a request that it cuts down
        return [int(word) for word in result.stdout.split()]

    return run_code


@pytest.mark.parametrize(
    ("flags", "size"), [(None, 8), ([], 4), (["--threads", "1"], 1), (["--workers", "2"], 2), (["--keep-threads"], 8)]
)
def test_it_starts_with_the_count(printed, flags, size):
    limit, total, threads = printed("print(client.size(), client.work(), len(os.listdir('/proc/self/task')))", flags)
    assert (limit, total) == (size, sum(i % 7 for i in range(2_000_000)))
    assert threads <= size


def test_it_is_sized_when_linked_into_a_program(client, half_of_eight, tmp_path):
    (tmp_path / "main.c").write_text("int size(void);\nint main(void) { return size(); }")
    program = build(tmp_path / "main.c", tmp_path / "main", client, installed(TBB), openmp=False)
    assert run(program, env=half_of_eight, check=False).returncode == 8
    assert unspin("run", program, env=half_of_eight, check=False).returncode == 4


def test_mkls_layer_is_sized_with_nothing_written_into_it_or_tbb(half_of_eight):
    code = f"""import os
os.environ["MKL_THREADING_LAYER"] = "TBB"
{load_tbb()}{work_on("mkl", "", None)}{LIMIT}work()
maps = [line.split() for line in open("/proc/self/maps")]
def ranges(*names):
    lines = (line for line in maps if line[1][0] == "r" and any(name in line[-1] for name in names))
    return [(line[1], range(*(int(end, 16) for end in line[0].split("-")))) for line in lines]
(ours,) = [span for mode, span in ranges("libunspin") if "x" in mode]
data = [span for mode, span in ranges("/libtbb.", "/libmkl_tbb_thread.") if "x" not in mode]
words = [word for span in data for word in (ctypes.c_uint64 * (len(span) // 8)).from_address(span.start)]
def is_exported(word):  # and so bound by the loader
    found = (ctypes.c_uint64 * 4)()
    return ctypes.CDLL(None).dladdr(ctypes.c_void_p(word), found) and found[3] == word
print(limit(), len(data) >= 4, sum(word in ours and not is_exported(word) for word in words))"""
    # With folding, the loader itself binds some of libc's names to stubs of ours, which have no symbol.
    assert python(code, ["--no-folding"], half_of_eight).stdout == "4 True 0\n"


def test_it_is_left_alone_beside_a_client_of_intels_that_can_make_controls(client, printed, tmp_path):
    intels = shutil.copy(client, tmp_path / "libonedal_thread.so")
    code = f"print(client.size(), ctypes.CDLL({str(intels)!r}).size_when_asking_for(6), client.size())"
    assert printed(code) == [4, 6, 8]


def test_the_programs_own_control_wins_while_it_lasts(printed):
    code = "print(client.size_when_asking_for(6), client.size(), client.size_when_asking_for(2), client.size())"
    assert printed(code) == [6, 4, 2, 4]


def test_an_arena_gets_every_thread_that_it_asks_for(printed):
    assert printed("print(client.gather_in_arena(2), client.size(), client.gather_in_arena(6))") == [2, 4, 6]


def test_a_client_that_does_not_name_tbb_keeps_its_own_control_too(half_of_eight, tmp_path):
    code = f"""{load_tbb()}ctypes.CDLL(tbb._name, ctypes.RTLD_GLOBAL)
client = ctypes.CDLL({str(tbb_client(tmp_path, is_linked=False))!r})
print(client.size(), client.size_when_asking_for(6))"""
    assert python(code, [], half_of_eight).stdout == "4 6\n"


def test_a_release_of_2021_has_the_same_layouts(half_of_eight, tmp_path):
    installed(TBB)  # where there is a wheel for this architecture
    packages = ("tbb==2021.6.0", "tbb-devel==2021.6.0")
    run(PYTHON, "-m", "pip", "install", "--no-deps", "--ignore-installed", "--prefix", tmp_path, *packages)
    code = f"""import ctypes
client = ctypes.CDLL({str(tbb_client(tmp_path, prefix=tmp_path))!r})
print(client.TBB_runtime_interface_version())
print(client.size(), client.size_when_asking_for(6), client.gather_in_arena(6))"""
    assert python(code, [], half_of_eight).stdout == "12060\n4 6 6\n"


def _renamed_copy(folder, name):
    path = folder / name
    path.write_bytes(Path(installed(TBB)).read_bytes().replace(b"libtbb.so.12\0", f"{name}\0".encode()))
    return str(path)


def test_another_major_version_is_left_alone(half_of_eight, tmp_path):
    code = f"""import ctypes
ctypes.CDLL({_renamed_copy(tmp_path, "libtbb.so.13")!r}, ctypes.RTLD_GLOBAL)
print(ctypes.CDLL({str(tbb_client(tmp_path, is_linked=False))!r}).size())"""
    assert python(code, [], half_of_eight).stdout == "8\n"


def test_a_client_that_is_bound_to_a_second_copy_stays_with_it(printed, tmp_path):
    first = f"{load_tbb()}ctypes.CDLL({_renamed_copy(tmp_path, 'libtbb.so.13')!r}, ctypes.RTLD_GLOBAL)"
    code = f"{LIMIT}print(client.size_when_asking_for(6), client.gather_in_arena(3), limit())"
    assert printed(code, first=first) == [6, 3, 8]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_gets_its_share(printed, client, method):
    code = f"""import multiprocessing
size = "__import__('ctypes').CDLL({str(client)!r}).size()"
with multiprocessing.get_context({method!r}).Pool(2) as pool:
    print(*(pool.map(eval, [size] * jobs)[0] for jobs in (2, 1)), client.size())"""
    assert printed(code) == [2, 4, 4]


def test_a_worker_with_one_cpu_keeps_a_thread_for_its_tasks(printed):
    code = """import multiprocessing
def job(_):
    return client.answer_from_task()
with multiprocessing.get_context("fork").Pool(4) as pool:
    print(*pool.map_async(job, range(4)).get(60))"""
    assert printed(code) == [42] * 4


def test_a_worker_forked_from_a_running_pool_gets_the_right_sum(printed):
    code = """import multiprocessing, own_threads
def work():
    return client.work()
total = work()
own_threads.await_idle_pools()  # TBB has no fork handler, so a lock that a thread held would stay taken
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(int(pool.apply(work) == total))"""
    assert printed(code) == [1]


def test_enable_sizes_it_before_or_after_it_loads(printed):
    enable = "import unspin; unspin.enable(threads=3)\n"
    report = "print(client.size(), client.size_when_asking_for(6))"
    assert printed(enable + report, None) == printed(report, None, first=enable) == [3, 6]


@pytest.mark.parametrize("count", ["1", "2"])
def test_numbas_layer_is_sized_forks_and_can_be_raised(half_of_eight, tmp_path, count):
    code = """import outcomes
print(outcomes.after_fork(work), limit(), numba.get_num_threads())
numba.set_num_threads(5)
work()
print(limit())"""
    result = python(work_on("numba", "tbb", tmp_path) + LIMIT + code, ["--threads", count], half_of_eight)
    assert result.stdout.split() == ["serial" if count == "1" else "survives", count, count, "5"]
    assert result.stderr == ""
