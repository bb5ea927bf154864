"""Only a loop that is proved to wait is changed, every wait is found, and the change is invisible to the loop."""

import platform
import random
import re

import pytest

from tests.openblas.builds import ALL, PROGRAMS, cured, needs, openblas, refused, stand_in
from tests.support.commands import run

NATIVE = PROGRAMS.parents[2] / "native"
NOT_PROVED = "no loop in dgemm_thread_nn could be proved to be its wait"
TIMED, SEARCH = 2, 8
STORE = r"(mov|add|xchg|lock)[^#]*\)\s*(#.*)?$"
YIELDING = r"(?m)(?:^ *\w+:\tnop\n){7} *(\w+):\tnop\n *\w+:\t(?!nop\n)|^ *(\w+):\tcall.*<sched_yield"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the loops are written for x86-64")


@pytest.fixture(scope="module")
def loops_of(program):
    names = ("routines", "description", "entries", "loops", "x86_64/decode")
    sources = [*(NATIVE / f"spin/{name}.c" for name in names), *sorted(NATIVE.glob("libraries/*.c"))]
    sources += [NATIVE / f"loader/{name}.c" for name in ("rewriting", "image", "elf_file")]
    checks = (
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-O1",
        "-ffunction-sections",
        "-Wl,--gc-sections",
    )
    lister = program("list_loops", "-D_GNU_SOURCE", f"-I{NATIVE}", *checks, *sources)
    return lambda library: run("setarch", "--addr-no-randomize", lister, library).stdout.splitlines()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("loop", ["waits", "waits_bare"])
def test_a_wait_is_cured(program, tmp_path, loop, compiler):
    assert cured(program("run_stand_in"), stand_in(tmp_path, loop, "-s", compiler=compiler)) == "1\n"


@pytest.mark.parametrize("loop", ["counts", "stores", "calls", "walks_a_list", "looks_alike", "overlaps"])
def test_a_loop_that_only_looks_like_a_wait_is_refused(program, tmp_path, loop):
    assert refused(program("run_stand_in"), stand_in(tmp_path, loop, "-fwrapv")) == ("1\n", NOT_PROVED)


def test_a_build_that_cannot_be_read_is_refused(program, tmp_path):
    library = stand_in(tmp_path, "waits", "-fno-asynchronous-unwind-tables")
    assert "no unwind table" in refused(program("run_stand_in"), library)[1]
    library = stand_in(tmp_path, "waits", "-s", "-Dexec_blas=renamed")
    assert "no symbols that name its threaded routines" in refused(program("run_stand_in"), library)[1]


def test_registers_and_the_red_zone_survive(program, tmp_path):
    env = {"LD_PRELOAD": program("clobbering_yield", "-shared", "-fPIC")}
    assert cured(program("run_stand_in"), stand_in(tmp_path, "keeps_registers"), env=env) == "1\n"


def test_a_damaged_file_is_read_within_its_bounds(loops_of, tmp_path):
    whole = stand_in(tmp_path, "waits").read_bytes()
    chance, outcomes = random.Random(1), set()
    for _ in range(60):
        data = bytearray(whole[: chance.choice([len(whole)] * 5 + [chance.randrange(len(whole))])])
        for place in chance.sample(range(len(data)), min(len(data), 150)):
            data[place] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / "damaged").write_bytes(data)
        outcomes.add(loops_of(tmp_path / "damaged")[0])
    assert len(outcomes) > 3


def is_extended_precision(functions, index):
    """A static function lies beside the routine that it serves."""
    return any(re.match(r"\w+ <[qx]\w+_(thread|parallel)", near) for near in functions[max(0, index - 2) : index + 3])


@pytest.mark.parametrize("name", ALL)
def test_every_pause_that_objdump_finds_is_in_a_proved_loop(loops_of, name):
    needs("objdump")
    loops = [[int(word, 16) for word in line.split()] for line in loops_of(openblas(name))]
    covered = {address for _, *addresses in loops for address in addresses}
    limits = f"--start-address={loops[0][1]}", f"--stop-address={max(covered) + 64}"
    text = run("objdump", "-d", "--no-show-raw-insn", *limits, openblas(name)).stdout
    instructions = {int(address, 16): rest for address, rest in re.findall(r"(?m)^ *(\w+):\t(.*)$", text)}
    assert {address for address in covered if address >= loops[0][1]} <= instructions.keys()
    assert not [address for address in covered if re.match(STORE, instructions.get(address, ""))]

    functions = re.split(r"(?m)^(?=\w+ <)", text)
    missed = [
        function[:80]
        for index, function in enumerate(functions)
        for pause in re.findall(YIELDING, function)
        if int("".join(pause), 16) not in covered and not is_extended_precision(functions, index)
        if "xerbla" not in function[:80]  # a lock that is taken only to report a wrong argument
    ]
    assert not missed
    kinds = [flags & (TIMED | SEARCH) for flags, *_ in loops]
    has_own_pool = "openmp" not in name and name != "faiss"
    assert (kinds.count(TIMED), kinds.count(SEARCH)) == (has_own_pool, has_own_pool)
