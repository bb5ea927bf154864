import pytest

from tests.runtime.harness import ONE_CPU, folded_like_stock, served_like_stock
from tests.runtime.random_programs import program
from tests.support.compiling import build

SEEDS = [*range(12), *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(12, 120))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program_prints_the_same_as_on_stock(tmp_path, seed):
    source = tmp_path / "random.c"
    source.write_text(program(seed))
    binary = build(source, tmp_path / "random", "-O0")
    check = folded_like_stock if seed % 2 else served_like_stock
    check(*(ONE_CPU if seed % 3 == 0 else ()), binary, env={"OMP_NUM_THREADS": 3})
