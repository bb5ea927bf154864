// The memory that watched processes share with `unspin doctor`. `make tables` writes the doctor's Python for it.
//
// It is one header and a fixed number of slots. A process claims a slot when it first does something that bears on
// threading, and only its threads write there. The doctor reads a slot, and frees it after its process has ended.
// An entry is valid once its `ready` field (or `tid`, or `kind`) is set, which is stored last.
#pragma once

#include "base/system.h"

#define LAYOUT_MAGIC 0x3173626f6e70736eu
#define MAX_SLOTS 1024
#define MAX_LIBRARIES 128
#define MAX_SITES 1024
#define MAX_THREADS 8192
#define EVENTS_PER_KIND 64
#define TEXT_BYTES 65536
#define MAX_BIRTHS 384
#define MAX_ENDINGS 512
#define HEADER_BYTES 65536
#define SLOT_BYTES (1 << 20)
#define ITEM_END '\x1f'

typedef _Atomic uint64_t counter;
typedef uint64_t text; // an offset into the slot's texts; 0 is the empty one

enum event_kind {
    EVENT_LOAD = 1,
    EVENT_VARIABLE,
    EVENT_COUNT,
    EVENT_MASK,
    EVENT_FORK,
    EVENT_THREADS,
    EVENT_REQUEST,
    EVENT_KINDS
};
enum runtime_kind { NO_RUNTIME, GNU_RUNTIME, KMP_RUNTIME };

struct shared_life {
    uint64_t pid, parent, forked, time_ns;
    char name[16];
};

// A child that did not exit with 0, as its parent heard.
struct shared_ending {
    counter number; // counts from 1
    uint64_t status;
    struct shared_life life; // its time is that of the ending
};

struct shared_header {
    uint64_t magic, slot_size; // the observer stays out of memory where either differs from its own
    counter root_pid;
    counter processes;   // programs started
    counter claims;      // slots ever asked for
    counter turned_away; // processes that found no free slot
    counter ending_count;
    // Lists of words, each ended by a zero byte. A library or variable is of interest if its name holds one.
    char library_words[2048], variable_words[2048];
    _Atomic uint32_t owners[MAX_SLOTS]; // PIDs; 0 is free
    // These cover the processes that have no slot too, and later entries replace earlier ones.
    struct shared_life births[MAX_BIRTHS];     // by PID
    struct shared_ending endings[MAX_ENDINGS]; // by number
};

// The innermost line of the user's own Python, and of an installed package above it.
struct shared_place {
    text user_file, package_file;
    uint64_t user_line, package_line;
};

struct shared_event {
    counter kind;
    uint64_t time_ns, library, number;
    text name, value; // no value: the variable was unset
    uint64_t has_value;
    struct shared_place place;
};

// Entry 0 stands for code outside any library, and for libraries past the limit.
struct shared_library {
    counter ready;
    text path;
    uint64_t loaded_ns, runtime_kind;
    uint64_t loaded_cpus;       // in the mask of the thread that loaded it
    counter has_unseen_regions; // some code enters this runtime by a door that we do not watch
    // The threads that run this library's code:
    counter created, alive, peak_alive, short_lived, creators, peak_creators;
    counter creation_ns, ended_cpu_ns, ended_wait_ns;
    // For an OpenBLAS whose waits are timed, the CPU time spent in them: by idle workers, and by anyone inside a call.
    counter has_timed_waits, idle_spin_ns, worker_spin_ns, caller_spin_ns;
    counter jobs;         // and how often a worker came back to wait for more
    counter risky_rounds; // of jobs whose scratch buffers another caller could be given meanwhile
    // For an OpenMP runtime, other threads' regions that were larger than the main thread's count, and the two counts.
    counter unlimited_calls, main_count, other_count;
    counter buffers, buffer_size, has_early_buffers; // that an OpenBLAS mapped; early is before its first thread
    counter buffer_places, buffers_wanted;           // once more were wanted at a time than its table holds
    counter started_ns, threads_at_fork;             // its first thread, and the most that a fork left behind
    // A limit that was written back after it had ended, while it stays.
    counter left_count, count_before_left, left_ns;
    struct shared_place left_at;
};

struct shared_thread {
    counter tid;
    uint64_t library, creator_tid;
    uint64_t cpu_ns, wait_ns; // filled in only as the process exits
};

// Entry 0 stands for the sites past the limit.
struct shared_site {
    _Alignas(CACHE_LINE) counter ready;
    uint64_t library, offset, runtime;
    counter calls, finished, parallel_calls, duration_ns;
    counter requested_min, requested_max, team_min, team_max;
    counter short_calls, short_requested, short_team, dynamic_calls;
    counter work_ns, worker_ns, caller_spin_ns, tiny_calls; // sampled, and scaled up
    counter last_requested, last_team;
    uint64_t starter_offset; // of the code that starts it, if that is in the same library
    struct shared_place place;
};

struct shared_failure {
    counter count;
    uint64_t time_ns, library, error, threads, stack_size, stack_fits;
    uint64_t pids_max, process_limit, address_space_limit, address_space_used; // 0 for no limit
    text cgroups;
};

// The latest mapping that a limit on address space refused.
struct shared_refusal {
    uint64_t library, size, used;
};

struct shared_slot {
    counter ready;
    uint64_t pid, parent, forked, start_ns, start_cpus;
    text command, variables; // lists, each item ended by ITEM_END
    uint64_t exit_ns, main_cpu_ns, main_wait_ns;
    counter text_used, library_count, site_count, thread_high_water, event_count, events_by_kind[EVENT_KINDS];
    counter threads_alive, peak_threads, callers, peak_callers, stale_teams;
    uint64_t raised_signal, raising_library, raised_in_worker;    // the latest that it sent itself
    uint64_t address_space_limit, address_space_peak, stack_size; // under a limit only
    struct shared_refusal refusal;
    struct shared_failure failure;
    char texts[TEXT_BYTES];
    struct shared_event events[EVENTS_PER_KIND * EVENT_KINDS];
    struct shared_library libraries[MAX_LIBRARIES];
    struct shared_thread threads[MAX_THREADS];
    struct shared_site sites[MAX_SITES];
};

_Static_assert(sizeof(struct shared_header) <= HEADER_BYTES, "the header has outgrown its room");
_Static_assert(sizeof(struct shared_slot) <= SLOT_BYTES, "a slot has outgrown its room");

static inline uint64_t count_up(counter *count, uint64_t amount) {
    return atomic_fetch_add_explicit(count, amount, memory_order_relaxed) + amount;
}

static inline void count_down(counter *count) { atomic_fetch_sub_explicit(count, 1, memory_order_relaxed); }

static inline uint64_t peek(counter *count) { return atomic_load_explicit(count, memory_order_relaxed); }

static inline void raise_to(counter *peak, uint64_t value) {
    for (uint64_t old = peek(peak); old < value && !atomic_compare_exchange_weak(peak, &old, value);) continue;
}

// 0 counts as not yet set.
static inline void lower_to(counter *least, uint64_t value) {
    for (uint64_t old = peek(least); (!old || old > value) && !atomic_compare_exchange_weak(least, &old, value);)
        continue;
}
