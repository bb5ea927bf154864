"""Written by `make tables` from native/observer/layout.h. Change the C, not this file."""

import ctypes
import enum

# fmt: off
LAYOUT_MAGIC = 0x3173626f6e70736e
MAX_SLOTS = 1024
MAX_LIBRARIES = 128
MAX_SITES = 1024
MAX_THREADS = 8192
EVENTS_PER_KIND = 64
TEXT_BYTES = 65536
MAX_BIRTHS = 384
MAX_ENDINGS = 512
HEADER_BYTES = 65536
SLOT_BYTES = (1 << 20)
ITEM_END = '\x1f'


class EventKind(enum.IntEnum):
    EVENT_LOAD = 1
    EVENT_VARIABLE = 2
    EVENT_COUNT = 3
    EVENT_MASK = 4
    EVENT_FORK = 5
    EVENT_THREADS = 6
    EVENT_REQUEST = 7
    EVENT_KINDS = 8


class RuntimeKind(enum.IntEnum):
    NO_RUNTIME = 0
    GNU_RUNTIME = 1
    KMP_RUNTIME = 2


class Life(ctypes.Structure):
    _fields_ = (
        ("pid", ctypes.c_uint64),
        ("parent", ctypes.c_uint64),
        ("forked", ctypes.c_uint64),
        ("time_ns", ctypes.c_uint64),
        ("name", ctypes.c_char * 16),
    )


class Ending(ctypes.Structure):
    _fields_ = (
        ("number", ctypes.c_uint64),
        ("status", ctypes.c_uint64),
        ("life", Life),
    )


class Header(ctypes.Structure):
    _fields_ = (
        ("magic", ctypes.c_uint64),
        ("slot_size", ctypes.c_uint64),
        ("root_pid", ctypes.c_uint64),
        ("processes", ctypes.c_uint64),
        ("claims", ctypes.c_uint64),
        ("turned_away", ctypes.c_uint64),
        ("ending_count", ctypes.c_uint64),
        ("library_words", ctypes.c_char * 2048),
        ("variable_words", ctypes.c_char * 2048),
        ("owners", ctypes.c_uint32 * 1024),
        ("births", Life * 384),
        ("endings", Ending * 512),
    )


class Place(ctypes.Structure):
    _fields_ = (
        ("user_file", ctypes.c_uint64),
        ("package_file", ctypes.c_uint64),
        ("user_line", ctypes.c_uint64),
        ("package_line", ctypes.c_uint64),
    )


class Event(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint64),
        ("time_ns", ctypes.c_uint64),
        ("library", ctypes.c_uint64),
        ("number", ctypes.c_uint64),
        ("name", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
        ("has_value", ctypes.c_uint64),
        ("place", Place),
    )


class Library(ctypes.Structure):
    _fields_ = (
        ("ready", ctypes.c_uint64),
        ("path", ctypes.c_uint64),
        ("loaded_ns", ctypes.c_uint64),
        ("runtime_kind", ctypes.c_uint64),
        ("loaded_cpus", ctypes.c_uint64),
        ("has_unseen_regions", ctypes.c_uint64),
        ("created", ctypes.c_uint64),
        ("alive", ctypes.c_uint64),
        ("peak_alive", ctypes.c_uint64),
        ("short_lived", ctypes.c_uint64),
        ("creators", ctypes.c_uint64),
        ("peak_creators", ctypes.c_uint64),
        ("creation_ns", ctypes.c_uint64),
        ("ended_cpu_ns", ctypes.c_uint64),
        ("ended_wait_ns", ctypes.c_uint64),
        ("has_timed_waits", ctypes.c_uint64),
        ("idle_spin_ns", ctypes.c_uint64),
        ("worker_spin_ns", ctypes.c_uint64),
        ("caller_spin_ns", ctypes.c_uint64),
        ("jobs", ctypes.c_uint64),
        ("risky_rounds", ctypes.c_uint64),
        ("unlimited_calls", ctypes.c_uint64),
        ("main_count", ctypes.c_uint64),
        ("other_count", ctypes.c_uint64),
        ("buffers", ctypes.c_uint64),
        ("buffer_size", ctypes.c_uint64),
        ("has_early_buffers", ctypes.c_uint64),
        ("buffer_places", ctypes.c_uint64),
        ("buffers_wanted", ctypes.c_uint64),
        ("started_ns", ctypes.c_uint64),
        ("threads_at_fork", ctypes.c_uint64),
        ("left_count", ctypes.c_uint64),
        ("count_before_left", ctypes.c_uint64),
        ("left_ns", ctypes.c_uint64),
        ("left_at", Place),
    )


class Thread(ctypes.Structure):
    _fields_ = (
        ("tid", ctypes.c_uint64),
        ("library", ctypes.c_uint64),
        ("creator_tid", ctypes.c_uint64),
        ("cpu_ns", ctypes.c_uint64),
        ("wait_ns", ctypes.c_uint64),
    )


class Site(ctypes.Structure):
    _fields_ = (
        ("ready", ctypes.c_uint64),
        ("library", ctypes.c_uint64),
        ("offset", ctypes.c_uint64),
        ("runtime", ctypes.c_uint64),
        ("calls", ctypes.c_uint64),
        ("finished", ctypes.c_uint64),
        ("parallel_calls", ctypes.c_uint64),
        ("duration_ns", ctypes.c_uint64),
        ("requested_min", ctypes.c_uint64),
        ("requested_max", ctypes.c_uint64),
        ("team_min", ctypes.c_uint64),
        ("team_max", ctypes.c_uint64),
        ("short_calls", ctypes.c_uint64),
        ("short_requested", ctypes.c_uint64),
        ("short_team", ctypes.c_uint64),
        ("dynamic_calls", ctypes.c_uint64),
        ("work_ns", ctypes.c_uint64),
        ("worker_ns", ctypes.c_uint64),
        ("caller_spin_ns", ctypes.c_uint64),
        ("tiny_calls", ctypes.c_uint64),
        ("last_requested", ctypes.c_uint64),
        ("last_team", ctypes.c_uint64),
        ("starter_offset", ctypes.c_uint64),
        ("place", Place),
        ("_after_place", ctypes.c_char * 40),
    )


class Failure(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_uint64),
        ("time_ns", ctypes.c_uint64),
        ("library", ctypes.c_uint64),
        ("error", ctypes.c_uint64),
        ("threads", ctypes.c_uint64),
        ("stack_size", ctypes.c_uint64),
        ("stack_fits", ctypes.c_uint64),
        ("pids_max", ctypes.c_uint64),
        ("process_limit", ctypes.c_uint64),
        ("address_space_limit", ctypes.c_uint64),
        ("address_space_used", ctypes.c_uint64),
        ("cgroups", ctypes.c_uint64),
    )


class Refusal(ctypes.Structure):
    _fields_ = (
        ("library", ctypes.c_uint64),
        ("size", ctypes.c_uint64),
        ("used", ctypes.c_uint64),
    )


class Slot(ctypes.Structure):
    _fields_ = (
        ("ready", ctypes.c_uint64),
        ("pid", ctypes.c_uint64),
        ("parent", ctypes.c_uint64),
        ("forked", ctypes.c_uint64),
        ("start_ns", ctypes.c_uint64),
        ("start_cpus", ctypes.c_uint64),
        ("command", ctypes.c_uint64),
        ("variables", ctypes.c_uint64),
        ("exit_ns", ctypes.c_uint64),
        ("main_cpu_ns", ctypes.c_uint64),
        ("main_wait_ns", ctypes.c_uint64),
        ("text_used", ctypes.c_uint64),
        ("library_count", ctypes.c_uint64),
        ("site_count", ctypes.c_uint64),
        ("thread_high_water", ctypes.c_uint64),
        ("event_count", ctypes.c_uint64),
        ("events_by_kind", ctypes.c_uint64 * 8),
        ("threads_alive", ctypes.c_uint64),
        ("peak_threads", ctypes.c_uint64),
        ("callers", ctypes.c_uint64),
        ("peak_callers", ctypes.c_uint64),
        ("stale_teams", ctypes.c_uint64),
        ("raised_signal", ctypes.c_uint64),
        ("raising_library", ctypes.c_uint64),
        ("raised_in_worker", ctypes.c_uint64),
        ("address_space_limit", ctypes.c_uint64),
        ("address_space_peak", ctypes.c_uint64),
        ("stack_size", ctypes.c_uint64),
        ("refusal", Refusal),
        ("failure", Failure),
        ("texts", ctypes.c_char * 65536),
        ("events", Event * 512),
        ("libraries", Library * 128),
        ("threads", Thread * 8192),
        ("_after_threads", ctypes.c_char * 112),
        ("sites", Site * 1024),
    )
