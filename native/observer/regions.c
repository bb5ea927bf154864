#include "observer/regions.h"
#include "observer/counts.h"
#include "observer/python_line.h"
#include "observer/slot.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#define TABLE_BITS 12
#define MAX_PROBES 16
// Timing a call costs a few microseconds, so a site is timed about once in this much of its own time.
#define SAMPLE_EVERY_NS 400000
#define MAX_SAMPLE_PERIOD 512
#define ALWAYS_SAMPLED_CALLS 16
// Below this much work in all, waking and joining a team costs about what sharing the work saves.
#define TINY_WORK_NS 50000

struct known_body {
    void *_Atomic body;
    const struct client *_Atomic client;
    _Atomic uint64_t client_serial;
    struct shared_site *_Atomic site;
};

static struct known_body *_Atomic known_bodies;

static THREAD_LOCAL struct {
    uint64_t random;
    uint64_t pools, stale_pools; // the GNU runtimes that keep workers for this thread, and those lost in a fork
} self;

uint64_t thread_cpu_ns(void) { return clock_ns(CLOCK_THREAD_CPUTIME_ID); }

void forget_sites(void) {
    known_bodies = NULL;
    self.stale_pools = self.pools;
}

// Null where the table has no room.
static struct known_body *entry_for(void *body) {
    struct known_body *table = atomic_load_explicit(&known_bodies, memory_order_acquire);
    if (unlikely(!table)) {
        struct known_body *fresh = calloc(1 << TABLE_BITS, sizeof *fresh);
        if (!fresh) return NULL;
        if (atomic_compare_exchange_strong(&known_bodies, &table, fresh)) table = fresh;
        if (table != fresh) free(fresh);
    }
    size_t index = (uintptr_t)body * 0x9e3779b97f4a7c15u >> (64 - TABLE_BITS);
    for (int probe = 0; probe < MAX_PROBES; probe++, index = (index + 1) % (1 << TABLE_BITS)) {
        void *found = atomic_load_explicit(&table[index].body, memory_order_relaxed);
        if (!found && atomic_compare_exchange_strong(&table[index].body, &found, body)) found = body;
        if (found == body) return &table[index];
    }
    return NULL;
}

static const struct client *find_client(void *body, const void *return_address) {
    const struct client *client = loader_learn_client_at(body);
    return client ? client : loader_learn_client_at(return_address); // the body was compiled at run time
}

static struct shared_site *add_site(struct shared_slot *slot, void *body, struct runtime *runtime,
                                    const void *return_address) {
    uint64_t index = count_up(&slot->site_count, 1) - 1;
    if (index >= MAX_SITES) return &slot->sites[0];
    struct shared_site *site = &slot->sites[index];
    struct library *library = library_at(body);
    site->library = publish_library(slot, library);
    site->offset = library ? (uintptr_t)body - library->base : 0;
    if (library && library == library_at(return_address))
        site->starter_offset = (uintptr_t)return_address - library->base;
    site->runtime = publish_library(slot, runtime->library);
    site->ready = true;
    return site;
}

static void locate(struct region *region, enum entry entry, struct runtime *interposer, const void *return_address) {
    struct known_body *known = entry_for(region->body);
    const struct client *client = known ? atomic_load_explicit(&known->client, memory_order_acquire) : NULL;
    if (likely(client && client->loaded && client->serial == known->client_serial)) {
        region->runtime = runtime_of(client, entry);
        region->site = atomic_load_explicit(&known->site, memory_order_relaxed);
        return;
    }
    int saved_errno = errno;
    struct shared_site *earlier = known ? known->site : NULL;
    bool is_new = known && (client || !earlier);
    client = find_client(region->body, return_address);
    region->runtime = runtime_of(client, entry);
    struct shared_slot *slot = claim_slot();
    if (slot && is_new) {
        // Of threads that meet a region at once, all count in the first one's site. The others' sites get no call.
        struct shared_site *added =
            add_site(slot, region->body, interposer ? interposer : region->runtime, return_address);
        atomic_compare_exchange_strong(&known->site, &earlier, added);
    }
    region->site = !slot ? NULL : known ? known->site : &slot->sites[0];
    if (known && client) known->client_serial = client->serial;
    if (known) known->client = client;
    errno = saved_errno;
}

static uint64_t choose_weight(struct shared_site *site, uint64_t calls) {
    if (calls <= ALWAYS_SAMPLED_CALLS) return 1;
    uint64_t period = SAMPLE_EVERY_NS / (peek(&site->duration_ns) / calls + 1) + 1;
    if (period > MAX_SAMPLE_PERIOD) period = MAX_SAMPLE_PERIOD;
    // At random, since a program's calls repeat in patterns that a fixed stride would fall in step with.
    self.random = self.random * 6364136223846793005u + 1442695040888963407u;
    return (self.random >> 32) * period >> 32 == 0 ? period : 0;
}

static void note_count(struct shared_slot *slot, struct runtime *runtime, int count) {
    if (likely(atomic_load_explicit(&runtime->last_count, memory_order_relaxed) == count)) return;
    // Callers with counts of their own take turns here for ever; past the limit, leave the shared word alone.
    if (peek(&slot->events_by_kind[EVENT_COUNT]) >= EVENTS_PER_KIND) return;
    runtime->last_count = count;
    struct shared_event *event = begin_event(slot, EVENT_COUNT);
    if (!event) return;
    event->library = publish_library(slot, runtime->library);
    event->number = count;
    publish_event(event, EVENT_COUNT);
}

static void watch_team(struct region *region, uint64_t calls) {
    struct shared_slot *slot = region->slot;
    struct shared_site *site = region->site;
    raise_to(&slot->peak_callers, count_up(&slot->callers, 1));
    // Another preload tells sites and runtimes apart by the body's address, so it has to see the real one.
    if (region->is_interposed) return;
    region->is_dynamic = region->runtime->get_dynamic();
    region->is_stale = self.stale_pools & region->runtime->pool_bit;
    if (region->is_stale) count_up(&slot->stale_teams, 1);
    region->weight = choose_weight(site, calls);
    // A fixed request that was met last time is met again, so only the other calls need a look at their team.
    region->is_wrapped = region->weight || region->is_dynamic || peek(&site->last_requested) != region->requested ||
                         peek(&site->last_team) != region->requested;
    if (region->weight) region->start_cpu_ns = thread_cpu_ns();
}

void begin_region(struct region *region, enum entry entry, bool may_be_interposed, void *body, unsigned requested,
                  const void *return_address) {
    *region = (struct region){.body = body, .caller = &self};
    struct runtime *interposer = may_be_interposed ? interposer_for(entry) : NULL;
    locate(region, entry, interposer, return_address);
    struct runtime *runtime = region->runtime;
    region->target = (interposer ? interposer : runtime)->entries[entry];
    region->is_interposed = interposer;
    if (!region->site) return;
    region->slot = current_slot();
    uint64_t calls = count_up(&region->site->calls, 1);
    region->is_nested = interposer && interposer->in_parallel ? interposer->in_parallel() : runtime->in_parallel();
    if (region->is_nested) return;
    // Again at each power of two, since the first calls may be a warm-up from elsewhere.
    if (unlikely(!(calls & (calls - 1)))) read_python_line(region->slot, &region->site->place);
    int count = runtime->get_max_threads();
    note_count(region->slot, runtime, count);
    region->team = region->requested = requested ? requested : (unsigned)count;
    compare_with_main_count(region->slot, runtime, count, region->requested);
    if (region->requested > 1) watch_team(region, calls);
    region->start_ns = monotonic_ns();
}

uint64_t enter_member(struct region *region) {
    if (region->caller == &self) region->team = region->runtime->get_num_threads();
    return region->weight ? thread_cpu_ns() : 0;
}

void leave_member(struct region *region, uint64_t entered) {
    if (!entered) return;
    uint64_t work_ns = thread_cpu_ns() - entered;
    if (region->caller == &self)
        region->own_work_ns = work_ns;
    else
        count_up(&region->worker_ns, work_ns);
}

static void count_sample(struct region *region) {
    struct shared_site *site = region->site;
    uint64_t worker_ns = peek(&region->worker_ns), work_ns = worker_ns + region->own_work_ns;
    count_up(&site->work_ns, work_ns * region->weight);
    count_up(&site->worker_ns, worker_ns * region->weight);
    count_up(&site->caller_spin_ns, (thread_cpu_ns() - region->start_cpu_ns - region->own_work_ns) * region->weight);
    if (work_ns < TINY_WORK_NS) count_up(&site->tiny_calls, region->weight);
}

static void count_team(struct region *region) {
    struct shared_site *site = region->site;
    count_down(&region->slot->callers);
    if (region->is_stale) {
        count_down(&region->slot->stale_teams);
        self.stale_pools &= ~region->runtime->pool_bit;
    }
    if (region->is_dynamic) count_up(&site->dynamic_calls, 1);
    if (region->team < region->requested) {
        count_up(&site->short_calls, 1);
        atomic_store_explicit(&site->short_requested, region->requested, memory_order_relaxed);
        atomic_store_explicit(&site->short_team, region->team, memory_order_relaxed);
    }
    if (region->team > 1) count_up(&site->parallel_calls, 1);
    if (!region->is_wrapped) return;
    atomic_store_explicit(&site->last_requested, region->requested, memory_order_relaxed);
    atomic_store_explicit(&site->last_team, region->team, memory_order_relaxed);
    if (region->team > 1 && region->weight) count_sample(region);
}

void end_region(struct region *region) {
    // After a fork inside the region, the site is still the parent's.
    if (!region->site || region->slot != current_slot()) return;
    struct shared_site *site = region->site;
    count_up(&site->finished, 1);
    if (region->is_nested) return;
    count_up(&site->duration_ns, monotonic_ns() - region->start_ns);
    lower_to(&site->requested_min, region->requested);
    raise_to(&site->requested_max, region->requested);
    lower_to(&site->team_min, region->team);
    raise_to(&site->team_max, region->team);
    if (region->team > 1 && !region->is_interposed) self.pools |= region->runtime->pool_bit;
    if (region->requested > 1) count_team(region);
}
