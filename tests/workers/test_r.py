"""The workers of R's `parallel` package."""

import shutil

import pytest

from tests.integrations.loopback import loopback_only
from tests.support.commands import UNSPIN, run
from tests.support.compiling import build
from tests.workers.support import PROGRAMS

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")]

# Each answer is three digits: OpenMP's count, OpenBLAS's, and the CPUs in the mask.
PRELUDE = """library(parallel)
sizes <- function(...) {
    stopifnot(sum(matrix(1, 300, 300) %*% matrix(1, 300, 300)) == 27e6)
    paste(.C("sizes", integer(3))[[1]], collapse = "")
}
show <- function(...) cat(unlist(list(...)), "")
"""


@pytest.fixture(scope="module")
def r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    library = build(PROGRAMS / "sizes.c", folder / "sizes.so", "-shared", "-fPIC", "-ldl")

    def answers(code, *flags, env=None, prefix=()):
        (folder / "script.R").write_text(f"dyn.load({str(library)!r})\n{PRELUDE}{code}")
        result = run(*prefix, UNSPIN, "run", "--quiet", *flags, "Rscript", folder / "script.R", env=env)
        assert result.stderr == ""
        return result.stdout.split()

    return answers


@pytest.mark.parametrize(
    "call",
    [
        "mclapply(1:2, sizes, mc.cores = 2)",
        "mclapply(1:2, sizes, mc.cores = 2, mc.preschedule = FALSE)",
        "mcmapply(sizes, 1:2)",
        "pvec(1:2, sizes, mc.cores = 2)",
    ],
)
def test_workers_get_their_share_and_the_parent_keeps_the_budget(r, call):
    assert r(f"sizes() -> first; show({call}, sizes())", "--keep-openblas") == ["212", "212", "222"]


def test_workers_keep_their_counts_only_where_that_is_cheap(r, eight_cpus):
    code = 'show(mclapply(1:4, function(job) paste(.C("sizes", integer(3))[[1]], collapse = ""), mc.cores = 4))'
    assert r(code, env={"LD_PRELOAD": eight_cpus}) == ["828"] * 4
    assert r(code, "--no-folding", env={"LD_PRELOAD": eight_cpus}) == ["228"] * 4


@pytest.mark.usefixtures("free_places")
def test_a_fork_clusters_nodes_get_their_share_and_their_cores(r):
    if not (prefix := loopback_only()):
        pytest.skip("cannot make a network namespace")
    code = "cluster <- makeForkCluster(2); show(clusterCall(cluster, sizes)); stopCluster(cluster)"
    assert r(code, "--pin", prefix=prefix) == ["211", "211"]


def test_a_lone_fork_is_no_worker(r):
    assert r("show(mccollect(mcparallel(sizes())))") == ["222"]


@pytest.mark.parametrize(
    ("first", "flags", "env", "answer"),
    [
        ("", ["--keep-threads"], {}, "222"),
        ("", ["--threads", "2"], {}, "222"),
        ("", ["--workers", "1"], {}, "222"),
        ("", [], {"OMP_NUM_THREADS": 2}, "222"),
        ("", [], {"OPENBLAS_NUM_THREADS": 2}, "222"),
        ('invisible(.C("set_openmp", 3L));', [], {"OPENBLAS_NUM_THREADS": 2}, "322"),
    ],
)
def test_a_chosen_count_stands(r, first, flags, env, answer):
    code = f'{first} show(mclapply(1:2, function(job) paste(.C("sizes", integer(3))[[1]], collapse = "")))'
    assert r(code, "--keep-openblas", *flags, env=env) == [answer] * 2


def test_a_workers_own_children_inherit_its_share(r, rank):
    answers = r(f"show(mclapply(1:2, function(job) system({str(rank)!r}, intern = TRUE)))")
    assert answers.count("1,") == 2
