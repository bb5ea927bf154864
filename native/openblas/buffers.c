#include "openblas/buffers.h"
#include "libraries/openblas_buffers.h"
#include "openblas/turnstile.h"

#include <pthread.h>

// A call that holds a buffer never waits for its second, nor does the pool for any. So some places are kept for those.
enum { SPARE_PLACES = 8, FEWEST_CALLERS = 4 };

static struct guard {
    struct turnstile table, teams;
    _Atomic int pools_claim; // the places that the pool may still take away from callers
    _Atomic int most_teams;  // 0 until the copy is guarded
    _Atomic bool has_table;
} guards[MOST_COPIES];

static THREAD_LOCAL long first_buffers[MOST_COPIES];

static void give_place_to_pool(struct guard *guard) {
    for (int claim = guard->pools_claim; claim > 0;) {
        if (!atomic_compare_exchange_weak(&guard->pools_claim, &claim, claim - 1)) continue;
        turnstile_remove_place(&guard->table);
        return;
    }
}

long take_buffer(long purpose, const struct detour *detour) {
    struct guard *guard = &guards[detour->copy];
    long *first = &first_buffers[detour->copy];
    bool is_pools = (int)purpose == FOR_THE_POOL;
    if (is_pools) give_place_to_pool(guard);
    if (is_pools || *first || !guard->has_table) return detour->original(purpose, 0, 0, 0, 0, 0);
    turnstile_enter(&guard->table);
    if (!(*first = detour->original(purpose, 0, 0, 0, 0, 0))) turnstile_leave(&guard->table);
    return *first;
}

long return_buffer(long buffer, const struct detour *detour) {
    long *first = &first_buffers[detour->copy];
    detour->original(buffer, 0, 0, 0, 0, 0);
    if (!buffer || buffer != *first) return 0;
    *first = 0;
    turnstile_leave(&guards[detour->copy].table);
    return 0;
}

long run_jobs_in_turn(long count, long jobs, const struct detour *detour) {
    struct guard *guard = &guards[detour->copy];
    bool is_guarded = guard->most_teams;
    if (is_guarded) turnstile_enter(&guard->teams);
    long result = detour->original(count, jobs, 0, 0, 0, 0);
    if (is_guarded) turnstile_leave(&guard->teams);
    return result;
}

static void open_guard(struct guard *guard, int places, int pools_claim, int most_teams) {
    if (places < FEWEST_CALLERS) places = FEWEST_CALLERS;
    turnstile_open(&guard->table, places);
    turnstile_open(&guard->teams, most_teams);
    guard->pools_claim = (int)smaller(pools_claim, places - FEWEST_CALLERS);
    guard->most_teams = most_teams;
}

// The parent's other threads have kept their buffers, and will never return them here.
static void in_child(void) {
    for (struct guard *guard = guards; guard < guards + MOST_COPIES; guard++)
        if (guard->most_teams)
            open_guard(guard, turnstile_free_places(&guard->table), guard->pools_claim, guard->most_teams);
}

static void watch_for_children(void) { pthread_atfork(NULL, NULL, in_child); }

void guard_buffers(const struct copy *copy, bool has_started) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_children);
    struct guard *guard = &guards[copy - copies];
    struct buffer_table table = buffer_table_of(copy);
    // A pool that has started took its buffers unseen.
    int unseen = has_started ? table.most_threads : 0;
    // Only a build with NUM_PARALLEL has several sets for its teams, and it gains nothing from more than the CPUs.
    cpu_mask allowed;
    int most_teams = get_affinity(&allowed) ? (int)mask_count(&allowed) : FEWEST_CALLERS;
    open_guard(guard, table.places - SPARE_PLACES - unseen, table.most_threads - unseen, most_teams);
    guard->has_table = table.places;
}
