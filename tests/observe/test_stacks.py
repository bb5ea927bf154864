"""What is read from a sleeping thread's stack, and how functions are named."""

import argparse
import platform

import pytest

from tests.observe.support import running
from tests.support.commands import PYTHON
from tests.support.waiting import wait_for
from unspin.observe.owners import AddressSpace, is_python
from unspin.observe.python_frames import line_at
from unspin.observe.symbols import plain_name
from unspin.system import procfs


@pytest.mark.parametrize("has_frames", [True, False])
def test_what_was_left_in_libcs_frames_is_not_taken_for_the_caller(has_frames, monkeypatch):
    with running(PYTHON, "-c", "import _ctypes, threading; print(flush=True); threading.Event().wait()") as process:
        wait_for(lambda: b"futex" in procfs.wait_channel(process.pid) and procfs.system_call(process.pid))
        call = procfs.system_call(process.pid)
        space, read = AddressSpace(process.pid), procfs.memory
        can_follow = has_frames and platform.machine() == "x86_64" and (space._system_frame_size(call.address) or 0) > 8
        if can_follow:
            stale = next(each for each in space._mappings if each.is_code and "libm." in each.path).start + 0x2345
        else:
            # Half of an old pointer under a zero, in a library that lies across a multiple of 4 GiB.
            stale = 1 << 32
            space._mappings.insert(0, procfs.Mapping(stale - 4096, stale + 4096, "/lib/libother.so", True))
            space._starts.insert(0, stale - 4096)
            monkeypatch.setattr(space, "_system_frame_size", lambda _: None)

        def littered(pid, address, size):
            data = read(pid, address, size)
            return stale.to_bytes(8, "little") + data[8:] if address == call.stack and size > 8 else data

        monkeypatch.setattr(procfs, "memory", littered)
        assert is_python(space.waiting_under(call))


def test_lines_are_those_that_python_gives():
    code = argparse.ArgumentParser._parse_known_args.__code__
    for start, _, line in code.co_lines():
        assert line is None or line_at(code.co_linetable, code.co_firstlineno, start // 2) == line


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("solve", "solve"),
        ("void grid::Mesh<float>::relax<3>(std::vector<int> const&) const", "grid::Mesh::relax"),
        (
            "void run<each<ops::(anonymous namespace)::pad<cx<double>, (Mode)1>(T const&)::{lambda(long)#1}>(long)"
            "::{lambda(long)#1}>(long)",
            "ops::pad",
        ),
        ("_ZN2at3runIZNS_4eachIZNS_6native12_GLOBAL__N_17softmaxIfEEvPT_EUllE_EEvlEUllE_EEvl", "native::softmax"),
        ("__pyx_pf_5plots_6_edges_12trace_all", "plots._edges.trace_all"),
        ("__pyx_fuse_1__pyx_f_5plots_3fit", "plots.fit"),
    ],
)
def test_a_function_is_named_as_its_author_would(symbol, name):
    assert plain_name(symbol) == name
