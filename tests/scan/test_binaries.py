import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scan.installs import elf, macho, pe, write
from unspin.scan.binaries import EXCERPT_BYTES, read_binary

SMALL_AND_LARGE = pytest.mark.parametrize("padding", [0x200, 2 * EXCERPT_BYTES])


@SMALL_AND_LARGE
def test_reads_an_elf_library(tmp_path, padding):
    source = f"""
        const char padding[{padding}] = {{1}};
        __attribute__((tls_model("initial-exec"))) __thread char block[96];
        char *f(void) {{ return block; }}
    """
    binary = read_binary(str(elf(tmp_path / "liba.so.1", "-lgomp", "-Wl,-rpath,$ORIGIN/x:/y", source=source)))
    assert (binary.system, binary.name, binary.static_tls) == ("linux", "liba.so.1", 96)
    assert binary.needed[0] == "libgomp.so.1"
    assert binary.search_paths == ("$ORIGIN/x", "/y")


@SMALL_AND_LARGE
def test_reads_a_macho_library(tmp_path, padding):
    binary = read_binary(str(macho(tmp_path / "a.dylib", ["@rpath/libomp.dylib"], ["/opt/lib"], padding)))
    assert (binary.system, binary.needed[0], binary.search_paths) == ("macos", "@rpath/libomp.dylib", ("/opt/lib",))


@SMALL_AND_LARGE
def test_reads_a_universal_macho_library(tmp_path, padding):
    thin = macho(tmp_path / "thin.dylib", ["@rpath/libomp.dylib"], padding=padding).read_bytes()
    header = struct.pack(">7I", 0xCAFEBABE, 1, 0x100000C, 0, 4096, len(thin), 12).ljust(4096, b"\0")
    assert read_binary(str(write(tmp_path / "fat.dylib", header + thin))).needed[0] == "@rpath/libomp.dylib"


@SMALL_AND_LARGE
def test_reads_a_pe_library(tmp_path, padding):
    binary = read_binary(str(pe(tmp_path / "a.pyd", ["VCOMP140.DLL"], padding)))
    assert (binary.system, binary.needed) == ("windows", ("vcomp140.dll", "kernel32.dll"))


@pytest.mark.parametrize("content", [b"", b"INPUT(-lgomp)\n"])
def test_other_files_are_no_libraries(tmp_path, content):
    assert read_binary(str(write(tmp_path / "liba.so", content))) is None


def test_damaged_libraries_are_read_or_refused(tmp_path):
    large = 2 * EXCERPT_BYTES
    originals = [
        elf(tmp_path / "a.so", source=f"const char padding[{large}] = {{1}};").read_bytes(),
        macho(tmp_path / "a.dylib", ["@rpath/libomp.dylib"], padding=large).read_bytes(),
        pe(tmp_path / "a.dll", ["vcomp140.dll"], large).read_bytes(),
    ]

    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(st.integers(0, 2), st.dictionaries(st.integers(4, 500), st.integers(0, 255)), st.integers(4, 2 * large))
    def check(which, changes, length):
        content = bytearray(originals[which])
        for position, byte in changes.items():
            content[position] = byte
        with contextlib.suppress(ValueError):
            binary = read_binary(str(write(tmp_path / "damaged.so", content[:length])))
            assert all(isinstance(name, str) for name in binary.needed)

    check()
