"""Written by `make tables` from native/base/stats.h and native/base/stats_layout.h. Change the C, not this file."""

import ctypes
import enum

# fmt: off
FORMAT = "unspin2"
CAUSE_LENGTH = 240
COPY_LENGTH = 944
LANE_BITS = 5
LANES = (1 << LANE_BITS)


class Counter(enum.IntEnum):
    COUNT_REGIONS = 0
    COUNT_REGIONS_FOLDED = 1
    COUNT_REGIONS_RUN_BY_CALLER = 2
    COUNT_RESCUES = 3
    COUNT_THREADS_CREATED = 4
    COUNT_PROCESSES = 5
    COUNT_OPENBLAS_WAITS = 6
    COUNT_SPIN_NS = 7
    PASS_DISABLED = 8
    PASS_OTHER_RUNTIME = 9
    PASS_UNSUPPORTED_SYMBOL = 10
    PASS_BYPASSING_IMPORT = 11
    PASS_UNSUPPORTED_SETTING = 12
    PASS_INSIDE_PASSED_REGION = 13
    PASS_UNSEEN_LOADS = 14
    COUNTER_COUNT = 15


class Counters(ctypes.Structure):
    _fields_ = (
        ("format", ctypes.c_char * 8),
        ("pid", ctypes.c_uint64),
        ("token", ctypes.c_char * 16),
        ("cause_count", ctypes.c_uint64),
        ("copy_count", ctypes.c_uint64),
        ("causes", ctypes.c_char * 240 * 16),
        ("copies", ctypes.c_char * 944 * 13),
        ("_after_copies", ctypes.c_char * 224),
        ("owned", ctypes.c_uint64 * 32 * 32),
        ("shared", ctypes.c_uint64 * 32 * 32),
    )
