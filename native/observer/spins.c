#include "observer/spins.h"
#include "libraries/libraries.h"
#include "libraries/openblas_buffers.h"
#include "libraries/openblas_jobs.h"
#include "observer/libraries.h"
#include "observer/regions.h"
#include "observer/slot.h"
#include "observer/threads.h"
#include "spin/gate.h"

#include <sched.h>

enum {
    QUICK_TURNS = 15,
    LONGEST_GAP_NS = 20 * 1000, // between two looks; after a longer one the thread has been without a CPU
    BATCH_NS = 50 * 1000,       // all threads share the counters
};
enum { IN_CALL, IDLE, KINDS };

static struct library *library_of[MOST_COPIES];
static struct { _Atomic int places, wanted; } buffers_of[MOST_COPIES];

static THREAD_LOCAL struct { uint64_t looked_ns, unbooked_ns[KINDS], unbooked_jobs; } self;

void time_waits_if_described(const void *starting) {
    struct copy *copy = starting_copy(starting);
    if (!copy || unspin_is_disabled() || is_kept_by_user(copy)) return;
    if (copy->description == &onnx_runtime) return; // the time between its pauses may be work
    struct shared_slot *slot = claim_slot();
    if (!slot) return;
    struct library *library = library_of[copy - copies] = library_at(starting);
    buffers_of[copy - copies].wanted = 0;
    buffers_of[copy - copies].places = redirect_copy(copy, false) ? buffer_table_of(copy).places : 0;
    if (!copy->wait_count) return;
    library->has_timed_waits = true;
    uint64_t index = publish_library(slot, library);
    if (index) slot->libraries[index].has_timed_waits = true;
}

static void book(struct library *library, int kind, uint64_t spin_ns) {
    struct shared_slot *slot = current_slot();
    if (!slot || !library->published) return;
    struct shared_library *entry = &slot->libraries[library->published];
    counter *in_call = is_worker_of(library->published) ? &entry->worker_spin_ns : &entry->caller_spin_ns;
    count_up(kind == IDLE ? &entry->idle_spin_ns : in_call, spin_ns);
    count_up(&entry->jobs, self.unbooked_jobs);
    self.unbooked_jobs = 0;
}

bool on_spin_turn(unsigned turn, struct turn_state *state) {
    bool yields = turn & TURN_YIELDED, is_new = state->seen & TURN_FIRST;
    *state = (struct turn_state){yields ? 0 : QUICK_TURNS, 0};
    if (yields) sched_yield();
    // Around a yield, only the thread's own clock leaves out the time of others.
    uint64_t now_ns = yields ? thread_cpu_ns() : monotonic_ns(), gap_ns = now_ns - self.looked_ns;
    self.looked_ns = now_ns;
    int kind = turn & TURN_TIMED ? IDLE : IN_CALL;
    self.unbooked_jobs += is_new && kind == IDLE;
    if (!is_new && gap_ns < LONGEST_GAP_NS && (self.unbooked_ns[kind] += gap_ns) >= BATCH_NS) {
        book(library_of[turn >> TURN_COPY_SHIFT], kind, self.unbooked_ns[kind]);
        self.unbooked_ns[kind] = 0;
    }
    return turn & TURN_EXPIRED;
}

const unsigned detoured_roles = RUNS_JOBS | TAKES_BUFFER | RETURNS_BUFFER;

// Counts before the call, which may be the one that crashes.
static long count_buffers(long argument, const struct detour *detour) {
    int places = buffers_of[detour->copy].places;
    int change = detour->role == TAKES_BUFFER ? 1 : -1;
    int wanted = atomic_fetch_add(&buffers_of[detour->copy].wanted, change) + change;
    struct shared_slot *slot = places && wanted > places ? claim_slot() : NULL;
    uint64_t index = slot ? publish_library(slot, library_of[detour->copy]) : 0;
    if (index) {
        slot->libraries[index].buffer_places = places;
        raise_to(&slot->libraries[index].buffers_wanted, wanted);
    }
    return detour->original(argument, 0, 0, 0, 0, 0);
}

// Counts the rounds of jobs that relied on a worker's buffer while another caller could be given that worker.
long on_entry(long count, long jobs, long c, long d, long e, long f, const struct detour *detour) {
    if (detour->role != RUNS_JOBS) return count_buffers(count, detour);
    static _Atomic uint64_t starts_and_ends[MOST_COPIES];
    const struct job *first = (struct job *)jobs, *second = second_job(count, first);
    if (!second || !copies[detour->copy].has_own_pool) return detour->original(count, jobs, c, d, e, f);
    bool is_stale = has_stale_buffer(second, first);
    long earlier_worker = is_stale ? second->worker : 0;
    uint64_t start = ++starts_and_ends[detour->copy];
    long result = detour->original(count, jobs, c, d, e, f);
    bool was_alone = starts_and_ends[detour->copy]++ == start;
    // Where there is one worker, each round gets the same.
    if (was_alone || !is_stale || (count == 2 && second->worker == earlier_worker)) return result;
    struct shared_slot *slot = claim_slot();
    uint64_t index = slot ? publish_library(slot, library_of[detour->copy]) : 0;
    if (index) count_up(&slot->libraries[index].risky_rounds, 1);
    return result;
}
