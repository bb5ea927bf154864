"""Offsets in CPython's structures, from its headers. With them `doctor` reads a stack without the interpreter's help.

Free-threaded and debugging builds have others.
"""

from typing import NamedTuple


class FrameLayout(NamedTuple):
    top: int  # in a thread's state
    top_within: int  # where that leads to a C frame first, or else -1
    code: int  # in a frame, as is the next
    previous: int
    first_line: int  # in a code object
    ascii_data: int  # in a string


FRAME_LAYOUTS = {
    "3.11": FrameLayout(56, 8, 32, 48, 72, 48),
    "3.12": FrameLayout(56, 0, 0, 8, 68, 40),
    "3.13": FrameLayout(72, -1, 0, 8, 68, 40),
    "3.14": FrameLayout(72, -1, 0, 8, 68, 40),
}
# These are the same in every version.
OBJECT_TYPE, OBJECT_LENGTH, TYPE_NAME, TYPE_SIZE, STRING_STATE, BYTES_DATA = 8, 16, 24, 32, 32, 32
CODE_FILE_NAME, CODE_LINE_TABLE, FRAME_INSTRUCTION = 112, 136, 56
CODE_TAGS = 3  # the low bits of a frame's pointer to its code
IS_ASCII = 0x40  # in a string's state
