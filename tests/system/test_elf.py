"""The ELF reader, against LIEF and against damaged files."""

import contextlib
import platform

import lief
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import run
from unspin.system.elf import Elf

# The name of one symbol is the end of another's, which lets the linker store it only once.
SOURCE = """
static unsigned long_timeout[3] = {1}, timeout = 2;
static int hidden(void) { return long_timeout[1]++ + timeout++; }
int shown(void) { return hidden(); }
"""
WORD_SIZES = [[], ["-m32"]] if platform.machine() == "x86_64" else [[]]


def library(folder, *flags):
    path = folder / "liba.so"
    linking = ("-shared", "-nostdlib", "-Wl,-soname,liba.so.1,-rpath,/x:/y,--disable-new-dtags")
    run("gcc", "-fPIC", *flags, *linking, "-xc", "-", "-o", path, input=SOURCE)
    return path


@pytest.mark.parametrize("flags", WORD_SIZES, ids=str)
def test_names_and_addresses_agree_with_lief(tmp_path, flags):
    path = library(tmp_path, *flags)
    ours, theirs = Elf(path.read_bytes()), lief.ELF.parse(path)
    for name in ("timeout", "long_timeout", "hidden", "shown"):
        symbol = theirs.get_symtab_symbol(name)
        assert ours.symbol(name) == (symbol.value, symbol.size)
        assert ours.function_at(symbol.value) == (name.encode() if symbol.is_function else b"")
    assert ours.symbol("meout") is None
    dynamic = ours.dynamic()
    assert (dynamic.soname, dynamic.rpath, dynamic.runpath, ours.interpreter()) == (b"liba.so.1", b"/x:/y", b"", None)


def test_a_stripped_library_keeps_only_its_exports(tmp_path):
    stripped = Elf(library(tmp_path, "-s").read_bytes())
    assert stripped.symbol("timeout") is None
    assert stripped.function_at(stripped.symbol("shown")[0]) == b"shown"


def test_a_damaged_file_is_read_or_refused(tmp_path):
    original = library(tmp_path).read_bytes()
    address, _ = Elf(original).symbol("hidden")
    headers = st.integers(4, 600) | st.integers(len(original) - 1500, len(original) - 1)

    @settings(max_examples=300, deadline=None, derandomize=True, database=None)
    @given(st.dictionaries(headers, st.integers(0, 255)))
    def check(changes):
        content = bytes(changes.get(position, byte) for position, byte in enumerate(original))
        for question in (Elf.dynamic, Elf.interpreter, lambda elf: elf.symbol("timeout")):
            with contextlib.suppress(ValueError):
                question(Elf(content))
        with contextlib.suppress(ValueError):
            assert isinstance(Elf(content).function_at(address), bytes)

    check()
