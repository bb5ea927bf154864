#include "spin/copies.h"
#include "loader/objects.h"
#include "spin/pages.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct copy copies[MOST_COPIES];

static void forget(struct copy *copy, enum copy_state state) {
    free_stubs(&copy->loop_stubs);
    free_stubs(&copy->entry_stubs);
    copy->wait_count = copy->refusal[0] = copy->detour_refusal[0] = 0;
    copy->has_detours = copy->has_own_pool = false;
    copy->idle_function = 0;
    copy->take_turn = NULL;
    copy->state = state;
}

static bool has_same_base(const struct image *image, void *other) {
    return image->base == ((struct image *)other)->base;
}

void note_if_described(const struct image *image) {
    const struct description *description = describe_image(image);
    bool is_copy = description;
    struct copy *record = NULL, *same = NULL;
    for (struct copy *copy = copies + MOST_COPIES; copy-- > copies;) {
        const struct image *known = &copy->image;
        if (copy->state != COPY_GONE) {
            // Reported again, or loaded again in the same place. Only a load notice tells which.
            if (is_copy && known->start == image->start && known->end == image->end)
                same = copy;
            else if ((known->start < image->end && image->start < known->end) ||
                     (is_copy && !loader_each_image(has_same_base, &copy->image)))
                forget(copy, COPY_GONE);
        }
        if (copy->state == COPY_GONE) record = copy;
    }
    if (same) {
        same->image = *image;
        same->description = description;
    }
    if (same || !is_copy || !record) return;
    record->image = *image;
    record->description = description;
    record->state = COPY_UNTOUCHED;
}

struct copy *copy_at(const void *address) {
    for (struct copy *copy = copies; copy < copies + MOST_COPIES; copy++)
        if (copy->state != COPY_GONE && (uintptr_t)address - copy->image.start < copy->image.end - copy->image.start)
            return copy;
    return NULL;
}

struct copy *starting_copy(const void *starting) {
    struct copy *copy = copy_at(starting);
    if (copy) forget(copy, COPY_UNTOUCHED);
    return copy;
}

static const struct entry_point *entry_with(const struct waits *waits, unsigned role) {
    for (const struct entry_point *entry = waits->entries; entry < waits->entries + waits->entry_count; entry++)
        if (entry->role == role) return entry;
    return NULL;
}

static entry_function *function_with(const struct copy *copy, const struct waits *waits, unsigned role) {
    const struct entry_point *entry = waits->has_own_pool ? entry_with(waits, role) : NULL;
    return entry ? (entry_function *)(copy->image.base + entry->function.address) : NULL;
}

bool can_detour(struct waits *waits) {
    unsigned found = 0;
    for (size_t i = 0; i < waits->entry_count; i++) found |= waits->entries[i].role;
    const struct description *description = waits->description;
    if (!found || description->needed_roles & ~found) return false;
    return entry_with(waits, description->key_role)->moved ||
           refuse(waits, "no jump fits at the start of %s", description->key_routine);
}

static bool patch_with(struct stubs *record, struct stubs stubs, bool is_made, struct patch patch, struct waits *waits,
                       const struct image *image) {
    bool is_done = is_made && apply_patch(&patch, waits, image);
    if (patch.is_touched)
        *record = stubs;
    else
        free_stubs(&stubs);
    return is_done;
}

static bool redirect_entries(struct copy *copy, struct waits *waits, bool has_started) {
    if (!can_detour(waits) || !waits->entry_jumps.count) return false;
    copy->has_every_detour = waits->entry_jumps.count == waits->entry_count;
    copy->has_own_pool = waits->has_own_pool;
    for (unsigned bit = 0; bit < MOST_ROLES; bit++) copy->pool_functions[bit] = function_with(copy, waits, 1u << bit);
    copy->detoured_roles = 0;
    for (const struct entry_point *entry = waits->entries; entry < waits->entries + waits->entry_count; entry++)
        if (has_detour(entry)) copy->detoured_roles |= entry->role;
    struct stubs stubs = {0};
    bool is_made = make_entry_stubs(&stubs, waits, copy->image.base, copy - copies);
    struct patch patch = {&waits->entry_jumps, &(struct jumps){0}, has_started, false};
    return patch_with(&copy->entry_stubs, stubs, is_made, patch, waits, &copy->image);
}

// A timeout alone does not show that a wait is the idle one: a barrier may end in sleep too.
static uintptr_t find_idle_function(const struct waits *waits, uintptr_t base) {
    uint64_t found = 0;
    bool has_untimed_wait = false;
    struct function function;
    for (const struct spin_loop *loop = waits->loops; loop < waits->loops + waits->count; loop++) {
        has_untimed_wait |= !(loop->turn & TURN_TIMED);
        if (!(loop->turn & TURN_TIMED)) continue;
        if (!elf_function_at(&waits->file, loop->address, &function) || (found && found != function.address)) return 0;
        found = function.address;
    }
    return found && has_untimed_wait ? base + found : 0;
}

static bool redirect_loops(struct copy *copy, struct waits *waits, bool has_started) {
    struct stubs stubs = {0};
    bool is_made = make_loop_stubs(&stubs, waits, copy->image.base, copy - copies);
    copy->has_other_pauses = waits->has_other_pauses;
    copy->idle_function = find_idle_function(waits, copy->image.base);
    if (!copy->has_detours) waits->entry_jumps.count = 0;
    struct patch patch = {&waits->loop_jumps, &waits->entry_jumps, has_started, false};
    return patch_with(&copy->loop_stubs, stubs, is_made, patch, waits, &copy->image);
}

static bool change(struct copy *copy, bool has_started) {
    int saved_errno = errno;
    struct waits waits;
    bool is_proved = find_waits(&waits, copy->image.path[0] ? copy->image.path : "/proc/self/exe", copy->description);
    bool had_detours = copy->has_detours;
    strcpy(copy->refusal, waits.refusal);
    if (waits.entry_count) waits.refusal[0] = '\0';
    if (!had_detours) {
        copy->has_detours = redirect_entries(copy, &waits, has_started);
        strcpy(copy->detour_refusal, waits.refusal);
    }
    if (is_proved) {
        waits.refusal[0] = '\0';
        bool is_done = redirect_loops(copy, &waits, has_started);
        copy->wait_count = is_done ? waits.count : 0;
        strcpy(copy->refusal, waits.refusal);
        copy->state = is_done ? COPY_REDIRECTED : COPY_UNTOUCHED;
    }
    release_waits(&waits);
    errno = saved_errno;
    return copy->has_detours && !had_detours;
}

// A child forked while the jumps are held would keep them so for good.
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&changing); }
static void unlock(void) { pthread_mutex_unlock(&changing); }
static void make_forks_wait(void) { pthread_atfork(lock, unlock, unlock); }

bool is_kept_by_user(struct copy *copy) {
    if (!is_switched_on(keeping_switch)) return false;
    snprintf(copy->refusal, sizeof copy->refusal, "%s is set", keeping_switch);
    strcpy(copy->detour_refusal, copy->has_detours ? "" : copy->refusal);
    return true;
}

bool redirect_copy(struct copy *copy, bool has_started) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!has_started) return change(copy, false);
    pthread_once(&once, make_forks_wait);
    lock();
    bool has_new_detours = copy->state != COPY_REDIRECTED && change(copy, true);
    unlock();
    return has_new_detours;
}
