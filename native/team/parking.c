#include "team/parking.h"
#include "fold/hindrances.h"

#define MILLISECONDS (uint64_t)1000000
#define LOOK_NS (50 * MILLISECONDS) // for signals; longer in a large team, to bound what all the looks cost
#define MEMBERS_PER_LOOK 32
#define SECOND_LOOK_NS MILLISECONDS
#define LOOKS_TO_BE_SURE 3
#define IDLE_WATCH_NS (8 * MILLISECONDS)
#define LONGEST_PATIENCE_NS (200 * MILLISECONDS)
#define MOST_SLOWNESS 8
#define PATIENCE_WITH_A_LEADER 6
#define STAND_IN_NS (50 * MILLISECONDS)
#define NO_TIMEOUT UINT64_MAX

struct parked {
    struct member *member;
    void (*then)(struct member *);
    uint64_t look_every_ns;

    uint32_t progress, slowness;
    uint64_t progress_ns, callers_cpu_ns; // when that was first seen

    const struct task *task; // the oldest in the queue, only ever compared
    uint64_t task_ns;

    uint32_t runs;
    uint64_t next_look_ns;
    signal_set signals; // that have waited for so many looks
    unsigned looks;
};

void folding_rescue(struct team *team) {
    _Atomic uint32_t *status = &team->folding.status;
    for (uint32_t seen = *status;;) {
        if (!is_a_width(seen)) return;
        if (atomic_compare_exchange_weak(status, &seen, RESCUING)) break;
    }
    for (unsigned id = 1; id < team->root->job.size; id++) {
        struct loan *loan = &team->members[id]->loan;
        loan_call_home(loan);
        ring(&loan->bell); // if its member is taken, the thread may have to stand in
    }
    *status = RESCUED;
    futex_wake(status, 1);
}

bool folding_end(struct team *team) {
    _Atomic uint32_t *status = &team->folding.status, *has_file_open = &team->folding.has_file_open;
    uint32_t seen = PEEK(*status);
    for (;; seen = *status) {
        if (unlikely(seen == RESCUING))
            futex_wait(status, RESCUING, 0);
        else if (atomic_compare_exchange_strong(status, &seen, NOT_FOLDED))
            break;
    }
    for (uint32_t readers; unlikely(readers = *has_file_open);) futex_wait(has_file_open, readers, 0);
    return seen == RESCUED;
}

static bool change_watcher(struct folding *folding, struct member *from, struct member *to) {
    return folding->watcher == from && atomic_compare_exchange_strong(&folding->watcher, &from, to);
}

// A thread that parks, or stops watching, writes and then reads the status. We do the reverse.
void folding_watch(struct team *team, unsigned width) {
    struct folding *folding = &team->folding;
    HINT(folding->progress, PEEK(folding->progress) + 1);
    uint32_t status = PEEK(folding->status);
    if (status != width && status < RESCUING) atomic_compare_exchange_strong(&folding->status, &status, width);
    struct member *watcher = folding->watcher;
    if (likely(watcher && watcher->id >= width)) return;
    if (watcher) change_watcher(folding, watcher, NULL);
    for (unsigned id = team->root->job.size - 1; id >= width; id--) {
        struct loan *loan = &team->members[id]->loan;
        uint32_t state = loan->state;
        if (state != LENT && state != TAKEN) continue;
        ring(&loan->bell);
        return;
    }
}

void take_back_from_stand_in(struct member *leader) {
    struct loan *loan = &leader->loan;
    // The bell is set before the last check, so that no ring is lost.
    while (unlikely(!loan_change(loan, RESTING, AT_HOME))) {
        if (loan->bell.asleep)
            futex_wait(&loan->bell.asleep, 1, 0);
        else
            loan->bell.asleep = 1;
    }
}

// A guest that does not end keeps its carrier from the team's tasks, and may be waiting for one of them. Its own thread
// is free, and so as a last resort runs them as the carrier's member.
static uint64_t stand_in(struct parked *parked, uint64_t now_ns) {
    struct team *team = parked->member->team;
    struct loan *own = &parked->member->loan, *resting = own->carrier;
    if (team->folding.status < RESCUING || own->state != TAKEN) return NO_TIMEOUT;
    const struct task *oldest = __atomic_load_n(&team->tasks.oldest, __ATOMIC_RELAXED);
    if (!oldest || oldest != parked->task) parked->task_ns = now_ns;
    parked->task = oldest;
    if (!resting || now_ns - parked->task_ns < LONGEST_PATIENCE_NS || !loan_change(own, TAKEN, DISPLACED))
        return STAND_IN_NS;
    if (resting == own->carrier && loan_change(resting, RESTING, DISPLACED)) {
        loan_run(own, resting);
        set_thread_pointer(own->thread_pointer);
        hold_signals();
        own->state = TAKEN;
        resting->state = RESTING;
        ring(&resting->bell);
    }
    loan_change(own, DISPLACED, TAKEN);
    parked->task = NULL;
    return STAND_IN_NS;
}

// The program's serial code may count on a descriptor's number being free, so the file is open only during the phase.
static bool caller_is_blocked(struct folding *folding) {
    folding->has_file_open++;
    bool is_blocked = is_a_width(folding->status) && !is_runnable(folding->callers_state);
    folding->has_file_open--;
    futex_wake(&folding->has_file_open, 1);
    return is_blocked;
}

// A caller that only waits for a CPU is not stuck, and more threads would not help it.
static bool is_stuck(const struct parked *parked, uint64_t now_ns, uint64_t patience_ns) {
    struct team *team = parked->member->team;
    // Nor may be the leader that the caller sleeps for.
    bool awaits_leader = PEEK(team->root->bell.asleep) && PEEK(team->folding.status) > 1;
    if (awaits_leader) return now_ns - parked->progress_ns >= PATIENCE_WITH_A_LEADER * patience_ns;
    return cpu_time_of(team->root->loan.thread_id) - parked->callers_cpu_ns >= patience_ns * 3 / 4 ||
           now_ns - parked->progress_ns >= LONGEST_PATIENCE_NS || caller_is_blocked(&team->folding);
}

static bool could_watch(const struct member *member) {
    uint32_t status = member->team->folding.status;
    return is_a_width(status) && member->id >= status;
}

static uint64_t watch(struct parked *parked, uint64_t now_ns) {
    struct member *member = parked->member;
    struct team *team = member->team;
    struct folding *folding = &team->folding;
    bool is_new = folding->watcher != member;
    if (is_new && !(could_watch(member) && change_watcher(folding, NULL, member))) return NO_TIMEOUT;
    uint32_t status = folding->status, progress = PEEK(folding->progress);
    uint64_t patience_ns = PEEK(folding->patience_ns), waited_ns = now_ns - parked->progress_ns;
    if (is_new || progress != parked->progress) {
        uint64_t cpu_ns = cpu_time_of(team->root->loan.thread_id), used_ns = cpu_ns - parked->callers_cpu_ns;
        // The less of a CPU the caller gets, the less often it is looked at, so many callers' watchers cost no more.
        parked->slowness = is_new ? 1 : smaller(larger(waited_ns / (used_ns + 1), 1), MOST_SLOWNESS);
        parked->progress = progress;
        parked->progress_ns = now_ns;
        parked->callers_cpu_ns = cpu_ns;
        return parked->slowness * patience_ns;
    }
    if (waited_ns < patience_ns) return patience_ns - waited_ns;
    if (is_a_width(status)) {
        if (is_stuck(parked, now_ns, patience_ns) && PEEK(folding->progress) == progress) folding_rescue(team);
        return parked->slowness * patience_ns;
    }
    if (waited_ns < IDLE_WATCH_NS) return patience_ns;
    change_watcher(folding, member, NULL);
    return watch(parked, now_ns);
}

static void want_home(struct loan *loan) {
    loan->is_wanted = true;
    loan_call_home(loan);
}

static bool is_like_caller(struct member *member) {
    if (is_like_thread(member->team->root->loan.thread_id)) return true;
    HINT(member->team->folding.was_refused, true);
    return false;
}

// A signal for the whole process may be about to go to the caller, as it would on stock. So it has to wait a little.
static void look_for_signals(struct parked *parked, uint64_t now_ns) {
    struct loan *loan = &parked->member->loan;
    signal_set waiting = loan_waiting_signals(loan);
    parked->signals = parked->looks ? parked->signals & waiting : waiting;
    parked->looks = parked->signals ? parked->looks + 1 : 0;
    bool looks_again = waiting && parked->looks < LOOKS_TO_BE_SURE;
    parked->next_look_ns = now_ns + (looks_again ? SECOND_LOOK_NS : parked->look_every_ns);
    if (parked->looks < LOOKS_TO_BE_SURE) return;
    // The member has not come for a whole look, and may be waiting for this very signal.
    if (parked->looks > LOOKS_TO_BE_SURE && loan->state == TAKEN) loan_admit_signals(loan);
    want_home(loan);
}

static uint64_t look_around(struct parked *parked, uint64_t now_ns) {
    if (now_ns < parked->next_look_ns) return parked->next_look_ns - now_ns;
    struct loan *loan = &parked->member->loan;
    uint32_t runs = PEEK(loan->runs);
    // An unused member goes home, where its thread need not wake.
    bool is_unused = runs == parked->runs && !parked->looks;
    parked->runs = runs;
    if (is_unused || !folding_is_allowed || !is_like_caller(parked->member)) want_home(loan);
    look_for_signals(parked, now_ns);
    return parked->next_look_ns - now_ns;
}

// On the thread's spare stack. The argument is on the member's, which is not ours once it is lent.
static void stay_parked(void *argument) {
    struct parked parked = *(struct parked *)argument;
    struct member *member = parked.member;
    struct loan *loan = &member->loan;
    struct folding *folding = &member->team->folding;
    loan->state = LENT;
    parked.then(member);
    while (loan->state != CALLED_HOME) {
        // The bell is set first, so that no ring is lost between these checks and the sleep.
        loan->bell.asleep = 1;
        uint64_t now_ns = monotonic_ns();
        uint64_t timeout_ns = smaller(watch(&parked, now_ns), look_around(&parked, now_ns));
        timeout_ns = smaller(timeout_ns, stand_in(&parked, now_ns));
        // A carrier gives it back without a fence, and so may have missed that it is wanted.
        if (loan->is_wanted || folding->status >= RESCUING) loan_call_home(loan);
        if (loan->state != CALLED_HOME) futex_wait(&loan->bell.asleep, 1, timeout_ns);
    }
    loan->bell.asleep = 0;
    loan->is_wanted = false;
    loan->state = AT_HOME;
    // No folded phase goes on without a watcher, and the caller may have counted on this thread.
    bool was_watcher = change_watcher(folding, member, NULL);
    if (was_watcher || (could_watch(member) && !folding->watcher)) folding_rescue(member->team);
}

bool park(struct member *member, void (*then)(struct member *)) {
    struct loan *loan = &member->loan;
    if (!folding_is_allowed || member->team->folding.status >= RESCUING) return false;
    if (loan->stays_home || !loan_prepare(loan)) {
        HINT(member->team->folding.was_refused, true);
        return false;
    }
    uint64_t now_ns = monotonic_ns();
    if (loan->may_have_changed || now_ns - member->was_like_caller_ns > LOOK_NS) {
        if (!is_like_caller(member)) return false;
        loan->may_have_changed = false;
        member->was_like_caller_ns = now_ns;
    }
    uint64_t every_ns = LOOK_NS * larger(1, member->job.size / MEMBERS_PER_LOOK);
    struct parked parked = {member, then, every_ns, .runs = PEEK(loan->runs), .next_look_ns = now_ns + every_ns};
    loan_rest(loan, stay_parked, &parked);
    return true;
}
