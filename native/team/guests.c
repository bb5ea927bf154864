#include "team/guests.h"
#include "team/parking.h"
#include "team/tree.h"

#define DISPLACED_SLEEP_NS (1000 * 1000)

#define FOR_EACH_GUEST(guest, leader, size)                                                                            \
    for (struct member **place_ = (leader)->team->members + (leader)->id, **end_ = (leader)->team->members + (size),   \
                       *guest;                                                                                         \
         (place_ += (leader)->width) < end_ && (guest = *place_);)

// Only those at home sleep on their bells.
static void wake_guests(struct member *leader, unsigned size) {
    full_fence();
    FOR_EACH_GUEST(guest, leader, size) ring(&guest->bell);
}

void guests_start(struct member *leader, const struct job *job) {
    FOR_EACH_GUEST(guest, leader, job->size) send_mail(guest, job);
    wake_guests(leader, job->size);
}

void guests_release(struct member *leader) {
    FOR_EACH_GUEST(guest, leader, leader->job.size)
    atomic_store_explicit(&guest->released_phase, leader->phase, memory_order_release);
    wake_guests(leader, leader->job.size);
}

// Runs a guest that has been taken, and gives it back. False if it had to go home instead.
static bool carry(struct member *host, struct member *guest) {
    struct loan *loan = &guest->loan;
    if (likely(loans_have_like_masks(&host->loan, loan))) {
        loan_run(&host->loan, loan);
    } else {
        HINT(host->team->folding.was_refused, true);
        loan->asks_for_home = true;
    }
    // The guest's own thread makes up for a rescue that this misses, and displaces only a guest that has a carrier.
    if (likely(!loan->asks_for_home && !PEEK(loan->is_wanted) && PEEK(host->team->folding.status) < RESCUING)) {
        atomic_store_explicit(&loan->state, LENT, memory_order_release);
        return true;
    }
    for (;; loan_run(&host->loan, loan)) {
        bool goes_home = loan->asks_for_home;
        if (unlikely(goes_home)) {
            loan->asks_for_home = false;
            folding_rescue(host->team);
        }
        // If it is displaced, it has nowhere to go yet.
        if (unlikely(!loan_change(loan, TAKEN, goes_home ? CALLED_HOME : LENT))) continue;
        if (unlikely(goes_home)) ring(&loan->bell);
        if (unlikely(loan->is_wanted || host->team->folding.status >= RESCUING)) loan_call_home(loan);
        return !goes_home;
    }
}

// On the leader's spare stack.
static void carry_guests(void *argument) {
    struct member *leader = argument;
    struct folding *folding = &leader->team->folding;
    unsigned carried = 0, guests = 0;
    atomic_store_explicit(&leader->loan.state, RESTING, memory_order_release);
    FOR_EACH_GUEST(guest, leader, leader->job.size) {
        guests++;
        if (!loan_change(&guest->loan, LENT, TAKEN)) continue;
        if (!leader->id && folding->lacks_cpus) HINT(folding->progress, PEEK(folding->progress) + 1);
        carried += carry(leader, guest);
    }
    if (!leader->id) {
        folding->has_carried |= carried != 0;
        folding->has_used_workers |= carried < guests;
    }
    take_back_from_stand_in(leader);
}

static bool has_lent_guest(const struct member *leader) {
    FOR_EACH_GUEST(guest, leader, leader->job.size) if (PEEK(guest->loan.state) == LENT) return true;
    return false;
}

void guests_finish(struct member *leader) {
    uint32_t guests = (leader->job.size - 1 - leader->id) / leader->width;
    if (!guests) return;
    if (!has_lent_guest(leader)) {
        if (!leader->id) leader->team->folding.has_used_workers = true;
    } else if (unlikely(!loan_prepare(&leader->loan))) {
        folding_rescue(leader->team);
    } else {
        loan_rest(&leader->loan, carry_guests, leader);
        for (; unlikely(loan_is_away(&leader->loan)); loan_pause(&leader->loan)) tasks_help(leader);
    }
    guests -= leader->carried_arrivals;
    leader->carried_arrivals = 0;
    if (likely(!guests)) return;
    HELP_UNTIL(leader, atomic_load_explicit(&leader->guest_arrivals, memory_order_acquire) == guests);
    atomic_store_explicit(&leader->guest_arrivals, 0, memory_order_relaxed);
}

static void report_arrival(struct member *guest) {
    struct member *leader = guest->team->members[guest->id % guest->width];
    // Sequentially consistent, which stands for the fence before a ring.
    leader->guest_arrivals++;
    ring(&leader->bell);
}

void guest_arrive(struct member *guest, const _Atomic uint64_t *awaited) {
    struct loan *carrier = PEEK(guest->loan.carrier);
    // Lending comes first, so that the next phase finds every willing guest lent, however the threads are scheduled.
    if (likely(carrier))
        ((struct member *)((char *)carrier - offsetof(struct member, loan)))->carried_arrivals++;
    else if (!park(guest, report_arrival))
        report_arrival(guest);
    while (loan_is_away(&guest->loan) && atomic_load_explicit(awaited, memory_order_acquire) <= guest->phase) {
        if (unlikely(PEEK(guest->loan.state) == DISPLACED)) {
            tasks_help(guest);
            futex_wait(&guest->loan.state, DISPLACED, DISPLACED_SLEEP_NS);
        } else {
            loan_pause(&guest->loan);
        }
    }
}
