"""The memory shared with the observer library. native/observer/layout.h defines it and explains each field."""

import ctypes
from typing import Any

MAGIC = 0x3173626F6E70736E
MAX_SLOTS = 1024
MAX_BIRTHS = 384
MAX_ENDINGS = 512
HEADER_BYTES = 65536
SLOT_BYTES = 1 << 20
MAX_LIBRARIES = 128
MAX_SITES = 1024
MAX_THREADS = 8192
EVENTS_PER_KIND = 64
EVENT_KINDS = ("", "load", "variable", "count", "mask", "fork", "threads", "request")
TEXT_BYTES = 65536
ITEM_END = "\x1f"
NO_RUNTIME, GNU_RUNTIME, KMP_RUNTIME = range(3)
_CACHE_LINE = 128


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, ctypes.c_uint64) for name in names.split()]


class Life(ctypes.Structure):
    _fields_ = (*_words("pid parent forked time_ns"), ("name", ctypes.c_char * 16))


class Ending(ctypes.Structure):
    _fields_ = (*_words("number status"), ("life", Life))


class Header(ctypes.Structure):
    _fields_ = (
        *_words("magic slot_size root_pid processes claims turned_away ending_count"),
        ("library_words", ctypes.c_uint8 * 2048),
        ("variable_words", ctypes.c_uint8 * 2048),
        ("owners", ctypes.c_uint32 * MAX_SLOTS),
    )


ENDINGS_AT = ctypes.sizeof(Header) + MAX_BIRTHS * ctypes.sizeof(Life)


class Place(ctypes.Structure):
    _fields_ = _words("user_file package_file user_line package_line")


class Event(ctypes.Structure):
    _fields_ = (*_words("kind time_ns library number name value has_value"), ("place", Place))


class Library(ctypes.Structure):
    _fields_ = (
        *_words(
            "ready path loaded_ns runtime_kind loaded_cpus has_unseen_regions created alive peak_alive short_lived "
            "creators peak_creators creation_ns ended_cpu_ns ended_wait_ns has_timed_waits idle_spin_ns worker_spin_ns "
            "caller_spin_ns jobs risky_rounds unlimited_calls main_count other_count buffers buffer_size "
            "has_early_buffers buffer_places buffers_wanted started_ns threads_at_fork left_count count_before_left "
            "left_ns"
        ),
        ("left_at", Place),
    )


class Thread(ctypes.Structure):
    _fields_ = _words("tid library creator_tid cpu_ns wait_ns")


class Site(ctypes.Structure):
    _fields_ = (
        *_words(
            "ready library offset runtime calls finished parallel_calls duration_ns requested_min requested_max "
            "team_min team_max short_calls short_requested short_team dynamic_calls work_ns worker_ns caller_spin_ns "
            "tiny_calls last_requested last_team starter_offset"
        ),
        ("place", Place),
        ("padding", ctypes.c_uint64 * 5),
    )


class Failure(ctypes.Structure):
    _fields_ = _words(
        "count time_ns library error threads stack_size stack_fits pids_max process_limit address_space_limit "
        "address_space_used cgroups"
    )


class Refusal(ctypes.Structure):
    _fields_ = _words("library size used")


class SlotHead(ctypes.Structure):
    _fields_ = (
        *_words(
            "ready pid parent forked start_ns start_cpus command variables exit_ns main_cpu_ns main_wait_ns "
            "text_used library_count site_count thread_high_water event_count"
        ),
        ("events_by_kind", ctypes.c_uint64 * len(EVENT_KINDS)),
        *_words("threads_alive peak_threads callers peak_callers stale_teams"),
        *_words("raised_signal raising_library raised_in_worker address_space_limit address_space_peak stack_size"),
        ("refusal", Refusal),
        ("failure", Failure),
    )


# The fields that add up time and calls.
SUMS: dict[type, tuple[str, ...]] = {
    Library: (
        *("short_lived", "creation_ns", "ended_cpu_ns", "ended_wait_ns"),
        *("idle_spin_ns", "worker_spin_ns", "caller_spin_ns", "jobs"),
    ),
    Site: (
        "calls",
        "finished",
        "parallel_calls",
        "duration_ns",
        "work_ns",
        "worker_ns",
        "caller_spin_ns",
        "tiny_calls",
    ),
}
MAX_EVENTS = EVENTS_PER_KIND * len(EVENT_KINDS)
TEXTS_AT = ctypes.sizeof(SlotHead)
EVENTS_AT = TEXTS_AT + TEXT_BYTES
LIBRARIES_AT = EVENTS_AT + MAX_EVENTS * ctypes.sizeof(Event)
THREADS_AT = LIBRARIES_AT + MAX_LIBRARIES * ctypes.sizeof(Library)
SITES_AT = -(-(THREADS_AT + MAX_THREADS * ctypes.sizeof(Thread)) // _CACHE_LINE) * _CACHE_LINE
# The library compares this with its own figure, and stays out of memory that is laid out otherwise.
SLOT_SIZE = SITES_AT + MAX_SITES * ctypes.sizeof(Site)
