"""Includes among the folders of native/ point one way."""

import re
from pathlib import Path

import pytest

NATIVE = Path(__file__).parents[2] / "native"
# Each folder may include those that it stands on, and whatever they may.
STANDS_ON = {
    "base": (),
    "wait": ("base",),
    "loader": ("base",),
    "spin": ("loader",),
    "libraries": ("spin",),
    "handover": ("loader",),
    "relay": ("handover",),
    "sizing": ("handover", "fold"),
    "fold": ("wait", "loader"),
    "team": ("fold",),
    "openmp": ("team",),
    "gcc": ("openmp",),
    "gomp": ("gcc", "sizing"),
    "kmp": ("gcc",),
    "openblas": ("libraries", "wait", "sizing"),
    "ggml": ("libraries", "sizing"),
    "cure": ("openblas", "ggml"),
    "pools": ("wait", "sizing"),
    "onednn": ("team", "spin"),
    "process": ("gomp", "kmp", "cure", "onednn", "pools"),
    "observer": ("libraries", "handover"),
}


def allowed_in(folder):
    return {folder}.union(*map(allowed_in, STANDS_ON[folder]))


def sources(folder):
    return sorted((NATIVE / folder).rglob("*.[ch]"))


@pytest.mark.parametrize("folder", sorted(path.name for path in NATIVE.iterdir() if path.is_dir()))
def test_a_folder_includes_only_those_below_it(folder):
    includes = [
        (path.name, name) for path in sources(folder) for name in re.findall(r'#include "(.*)"', path.read_text())
    ]
    assert includes
    assert [(file, name) for file, name in includes if name.partition("/")[0] not in allowed_in(folder)] == []


def test_spin_names_no_library():
    assert [path.name for path in sources("spin") if re.search("blas|blis|ggml|onnx", path.read_text(), re.I)] == []


def test_teams_name_no_abi():
    assert sources("team")
    assert [path.name for path in sources("team") if re.search("gomp|kmp|gcc", path.read_text(), re.IGNORECASE)] == []
