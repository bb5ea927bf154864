#include "ggml/crews.h"
#include "base/capacity.h"
#include "fold/context.h"
#include "fold/crowding.h"
#include "fold/fp_mode.h"
#include "fold/hindrances.h"
#include "loader/objects.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_CREWS = 16, MOST_MEMBERS = 512 }; // the second is ggml's own limit
// A graph that lasts longer has so much work between its waits that they cost little, and the crowd may have gone.
enum { LONGEST_CROWDED_NS = 100 * 1000 * 1000 };

// Only its leader touches a guest, until that has finished them all.
struct worker {
    struct crew *crew;
    void *(*function)(void *), *argument;
    void *stack_pointer, *carriers_stack_pointer; // the first is null until it starts
    char *stack;                                  // kept for the next crew, since most last for one graph
    size_t stack_size;
    pthread_t thread;
    bool has_thread, has_ended;
    _Atomic uint32_t has_finished_guests;
};

static struct crew {
    pthread_cond_t *_Atomic condition; // on which its workers sleep. Null in a free record.
    unsigned width;
    bool lasts_one_graph;
    fp_mode fp_mode;       // its maker's, which threads would have inherited
    uint64_t disbands_ns;  // 0 unless a crowd has narrowed it
    _Atomic unsigned size; // stored once the new member is complete
    _Atomic bool is_disbanded;
    struct worker members[MOST_MEMBERS];
} crews[MOST_CREWS];

// For the crews that last one graph, which may each have another caller.
static struct crowding crowding;
static _Atomic unsigned crowded_limit;
static _Atomic uint64_t looked_ns;
static atomic_flag is_looking;

// A guest may resume on another thread, so no function uses these after it has given way.
static THREAD_LOCAL struct worker *running;
static THREAD_LOCAL bool is_computing;
static THREAD_LOCAL pthread_cond_t *newest_condition; // a pool makes it just before its threads

static unsigned id_of(const struct worker *worker) { return worker - worker->crew->members; }

static bool is_guest(const struct worker *worker) { return worker && id_of(worker) >= worker->crew->width; }

static void give_way(struct worker *guest) { switch_stack(&guest->stack_pointer, guest->carriers_stack_pointer); }

static void start_guest(void *argument) {
    struct worker *guest = argument;
    guest->function(guest->argument);
    guest->has_ended = true;
    give_way(guest);
}

static void *resume_guest(void *argument) {
    struct worker *guest = argument;
    if (guest->stack_pointer)
        switch_stack(&guest->carriers_stack_pointer, guest->stack_pointer);
    else
        call_on_stack(&guest->carriers_stack_pointer, guest->stack + guest->stack_size, start_guest, guest);
    return NULL;
}

static void give_thread(struct worker *guest) {
    guest->has_thread = true;
    int error = pthread_create(&guest->thread, NULL, resume_guest, guest);
    if (error) fatal("cannot start a thread of ggml's: %s", strerror(error)); // as ggml would have
}

// Runs each until it has to wait. Returns whether the leader still has any.
static bool run_guests(struct worker *leader) {
    struct crew *crew = leader->crew;
    struct worker *outer = running, *end = crew->members + crew->size;
    bool has_guests = false;
    fp_mode own_mode = get_fp_mode();
    if (own_mode != crew->fp_mode) set_fp_mode(crew->fp_mode);
    for (struct worker *guest = leader + crew->width; guest < end; guest += crew->width) {
        if (guest->has_thread || guest->has_ended) continue;
        running = guest;
        if (!PEEK(crew->is_disbanded)) resume_guest(guest);
        if (!guest->has_ended && PEEK(crew->is_disbanded))
            give_thread(guest);
        else
            has_guests |= !guest->has_ended;
    }
    if (own_mode != crew->fp_mode) set_fp_mode(own_mode);
    running = outer;
    return has_guests;
}

static void finish_guests(struct worker *leader) {
    while (run_guests(leader)) continue;
    leader->has_finished_guests = true;
    futex_wake(&leader->has_finished_guests, INT_MAX);
}

static void disband(struct worker *member) {
    HINT(member->crew->is_disbanded, true);
    is_guest(member) ? give_way(member) : (void)run_guests(member);
}

// Best done in the middle of a graph. At its start, the program's other threads are often still busy for a moment.
static void look_at_crowd(unsigned threads) {
    uint64_t now_ns = coarse_ns();
    if (now_ns == PEEK(looked_ns) || atomic_flag_test_and_set(&is_looking)) return;
    HINT(looked_ns, now_ns);
    now_ns = monotonic_ns();
    crowding.most_threads = larger(crowding.most_threads, threads);
    if (crowding_is_due(&crowding, now_ns)) crowding_look(&crowding, now_ns, threads);
    HINT(crowded_limit, crowding.limit);
    atomic_flag_clear(&is_looking);
}

// A leader sleeps only between graphs, and no guest has a part in a graph without its leader.
static bool take_turn(unsigned turn, struct turn_state *state) {
    struct worker *member = running;
    bool is_idle = turn & TURN_TIMED;
    if (member && member == member->crew->members && member->crew->lasts_one_graph)
        look_at_crowd(smaller(member->crew->size, member->crew->is_disbanded ? MOST_MEMBERS : member->crew->width));
    if (!member || (is_idle && !is_guest(member)) || member->crew->size <= member->crew->width)
        return on_spin_turn(turn, state);
    if (is_guest(member)) {
        state->quick_turns = 0;
        if (!is_idle) give_way(member);
        return is_idle;
    }
    if (member->crew->disbands_ns && coarse_ns() > member->crew->disbands_ns) HINT(member->crew->is_disbanded, true);
    // At first it is the guests that it waits for.
    if (!(turn & TURN_FIRST)) on_spin_turn(turn, state);
    if (run_guests(member)) state->quick_turns = 0;
    return false;
}

static struct crew *crew_of(const pthread_cond_t *condition) {
    for (struct crew *crew = crews; crew < crews + MOST_CREWS; crew++)
        if (crew->condition == condition) return crew;
    return NULL;
}

static void enrol(struct crew *crew, unsigned id, void *(*function)(void *), void *argument) {
    struct worker *worker = &crew->members[id];
    *worker = (struct worker){crew, function, argument, .stack = worker->stack, .stack_size = worker->stack_size};
}

static unsigned own_cpus(void) { return larger(usable_cpus(capacity_at(coarse_ns())), 1); }

static unsigned share_of_cpus(unsigned cpus) {
    if (coarse_ns() > PEEK(looked_ns) + LONGEST_CROWDED_NS) look_at_crowd(1);
    unsigned limit = PEEK(crowded_limit);
    return limit && limit < cpus ? limit : cpus;
}

static struct crew *form_crew(pthread_cond_t *condition) {
    for (struct crew *crew = crews; crew < crews + MOST_CREWS; crew++) {
        pthread_cond_t *none = NULL;
        if (!atomic_compare_exchange_strong(&crew->condition, &none, condition)) continue;
        unsigned cpus = own_cpus();
        crew->lasts_one_graph = is_computing;
        crew->width = is_computing ? share_of_cpus(cpus) : cpus;
        crew->disbands_ns = crew->width < cpus ? coarse_ns() + LONGEST_CROWDED_NS : 0;
        crew->is_disbanded = false;
        crew->fp_mode = get_fp_mode();
        enrol(crew, 0, NULL, NULL);
        crew->size = 1;
        return crew;
    }
    return NULL;
}

static bool has_stack(struct worker *guest) {
    if (guest->stack) return true;
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &guest->stack_size);
    pthread_attr_destroy(&defaults);
    char *stack = mmap(NULL, guest->stack_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return false;
    mprotect(stack, getpagesize(), PROT_NONE);
    guest->stack = stack;
    return true;
}

static void *lead(void *argument) {
    struct worker *leader = running = argument;
    void *result = leader->function(leader->argument);
    finish_guests(leader);
    return result;
}

// The rest stand in for the library's imports.

static int init_condition(pthread_cond_t *condition, const pthread_condattr_t *attributes) {
    struct crew *abandoned = crew_of(condition);
    if (abandoned) abandoned->condition = NULL;
    newest_condition = condition;
    return pthread_cond_init(condition, attributes);
}

static int destroy_condition(pthread_cond_t *condition) {
    struct crew *crew = crew_of(condition);
    if (crew && running == crew->members) running = NULL;
    if (crew) crew->condition = NULL;
    return pthread_cond_destroy(condition);
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                         void *argument) {
    const struct copy *copy = copy_at((void *)function);
    bool is_worker = copy && (uintptr_t)function == copy->idle_function && !attributes && newest_condition;
    struct crew *crew = is_worker ? crew_of(newest_condition) : NULL;
    if (is_worker && !crew) crew = form_crew(newest_condition);
    // A crew starts with its first worker, or never.
    if (is_worker && !crew) newest_condition = NULL;
    if (!crew || crew->size == MOST_MEMBERS) return pthread_create(thread, attributes, function, argument);
    struct worker *worker = &crew->members[crew->size];
    enrol(crew, crew->size, function, argument);
    if (is_guest(worker)) *thread = (pthread_t)worker;
    int error = !is_guest(worker) ? pthread_create(thread, NULL, lead, worker) : has_stack(worker) ? 0 : EAGAIN;
    crew->size += !error;
    return error;
}

static int join_thread(pthread_t thread, void **result) {
    if (thread - (uintptr_t)crews >= sizeof crews) return pthread_join(thread, result);
    struct worker *guest = (struct worker *)thread, *leader = &guest->crew->members[id_of(guest) % guest->crew->width];
    if (!id_of(leader) && !leader->has_finished_guests) finish_guests(leader);
    while (!leader->has_finished_guests) futex_wait(&leader->has_finished_guests, false, 0);
    if (result) *result = NULL;
    return guest->has_thread ? pthread_join(guest->thread, NULL) : 0;
}

// This is how a graph starts.
static int broadcast(pthread_cond_t *condition) {
    struct crew *crew = crew_of(condition);
    if (crew) {
        running = crew->members;
        if (crew->size > crew->width && !crew->disbands_ns && own_cpus() > crew->width) HINT(crew->is_disbanded, true);
    }
    return pthread_cond_broadcast(condition);
}

// A wait may end for no reason, and a guest's always does.
static int await_condition(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    struct worker *member = running;
    if (!is_guest(member)) return pthread_cond_wait(condition, mutex);
    pthread_mutex_unlock(mutex);
    give_way(member);
    return pthread_mutex_lock(mutex);
}

// ggml asks so as to set the thread's CPUs or its priority.
static pthread_t identify_thread(void) {
    static pthread_t (*volatile const identify)(void) = pthread_self; // which the compiler takes for a constant
    if (is_guest(running)) disband(running);
    return identify();
}

long on_ggml_entry(long a, long b, long c, long d, long e, long f, const struct detour *detour) {
    if (detour->role == CALLS_PROGRAM) {
        if (running) disband(running);
        return detour->original(a, b, c, d, e, f);
    }
    struct worker *outer = running;
    bool was_computing = is_computing;
    running = NULL;
    is_computing = true;
    long result = detour->original(a, b, c, d, e, f);
    running = outer;
    is_computing = was_computing;
    return result;
}

void fold_pools_of(struct copy *copy) {
    // A guest in a wait that we do not see would keep its leader for good.
    if (!copy->idle_function || copy->has_other_pauses || !copy->has_every_detour) return;
    if (folding_is_unwanted() || !stacks_can_switch() || loader_each_image(is_a_collector, NULL)) return;
    copy->take_turn = take_turn;
    image_rewrite_import(&copy->image, "pthread_self", (void *)identify_thread);
    image_rewrite_import(&copy->image, "pthread_join", (void *)join_thread);
    image_rewrite_import(&copy->image, "pthread_cond_wait", (void *)await_condition);
    image_rewrite_import(&copy->image, "pthread_cond_broadcast", (void *)broadcast);
    image_rewrite_import(&copy->image, "pthread_cond_destroy", (void *)destroy_condition);
    image_rewrite_import(&copy->image, "pthread_create", (void *)create_thread);
    // Last, since no crew forms without it.
    image_rewrite_import(&copy->image, "pthread_cond_init", (void *)init_condition);
}
