#include "observer/threads.h"
#include "observer/failure.h"
#include "observer/hooks.h"
#include "observer/libraries.h"
#include "observer/python_line.h"
#include "observer/regions.h"
#include "observer/slot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORT_LIFE_NS 1000000000
// Reading a thread's run-queue wait costs tens of microseconds, too much to spend on each thread of a churning pool.
#define LIFE_WORTH_A_READ_NS 5000000

struct launch {
    void *(*routine)(void *);
    void *argument;
    uint64_t library, creator_tid;
};

static THREAD_LOCAL struct {
    struct shared_slot *slot; // null for a thread that we did not see start
    struct shared_thread *entry;
    uint64_t tid, library, start_ns;
    bool has_created[MAX_LIBRARIES];
} self;

static pthread_key_t ending_key;
static pthread_once_t ending_key_once = PTHREAD_ONCE_INIT;
static bool has_ending_key;

void forget_threads(void) { memset(&self, 0, sizeof self); }

bool is_worker_of(uint64_t library) { return self.slot && self.library == library; }

static uint64_t own_tid(void) { return self.tid ? self.tid : (self.tid = syscall(SYS_gettid)); }

bool is_main_thread(const struct shared_slot *slot) { return own_tid() == slot->pid; }

static void read_times(uint64_t tid, uint64_t *cpu_ns, uint64_t *wait_ns) {
    char path[64], times[96], *rest;
    snprintf(path, sizeof path, "/proc/self/task/%lu/schedstat", (unsigned long)tid);
    if (!read_text_file(path, times, sizeof times)) return;
    *cpu_ns = 0, *wait_ns = 0;
    for (rest = times; *rest >= '0' && *rest <= '9'; rest++) *cpu_ns = *cpu_ns * 10 + (*rest - '0');
    for (rest += *rest == ' '; *rest >= '0' && *rest <= '9'; rest++) *wait_ns = *wait_ns * 10 + (*rest - '0');
}

static void end_thread(void *unused) {
    (void)unused;
    struct shared_slot *slot = self.slot;
    if (!slot) return;
    struct shared_library *library = &slot->libraries[self.library];
    uint64_t life_ns = monotonic_ns() - self.start_ns, cpu_ns = 0, wait_ns = 0;
    if (life_ns >= LIFE_WORTH_A_READ_NS) read_times(self.tid, &cpu_ns, &wait_ns);
    cpu_ns = thread_cpu_ns();
    // The entry goes first, so that a reader may miss these times once but never counts them twice.
    if (self.entry) self.entry->tid = 0;
    count_up(&library->ended_cpu_ns, cpu_ns);
    count_up(&library->ended_wait_ns, wait_ns);
    if (life_ns < SHORT_LIFE_NS) count_up(&library->short_lived, 1);
    count_down(&library->alive);
    count_down(&slot->threads_alive);
    for (size_t index = 0; index < MAX_LIBRARIES; index++)
        if (self.has_created[index]) count_down(&slot->libraries[index].creators);
    self.slot = NULL;
}

static void create_ending_key(void) { has_ending_key = pthread_key_create(&ending_key, end_thread) == 0; }

static struct shared_thread *take_entry(struct shared_slot *slot, const struct launch *launch) {
    static const uint64_t being_filled = UINT64_MAX;
    for (size_t index = 0; index < MAX_THREADS; index++) {
        struct shared_thread *entry = &slot->threads[index];
        uint64_t nobody = 0;
        if (peek(&entry->tid) || !atomic_compare_exchange_strong(&entry->tid, &nobody, being_filled)) continue;
        entry->library = launch->library;
        entry->creator_tid = launch->creator_tid;
        entry->tid = own_tid();
        raise_to(&slot->thread_high_water, index + 1);
        return entry;
    }
    return NULL;
}

static void *run_thread(void *argument) {
    struct launch launch = *(struct launch *)argument;
    free(argument);
    self.slot = current_slot();
    self.library = launch.library;
    self.start_ns = monotonic_ns();
    own_tid();
    self.entry = take_entry(self.slot, &launch);
    if (has_ending_key) pthread_setspecific(ending_key, &self);
    return launch.routine(launch.argument);
}

static struct library *owner_of(void *(*routine)(void *), void *argument) {
    struct library *library = library_at((const void *)routine);
    // Every std::thread starts in libstdc++, on an object whose virtual table lies in the library that made it.
    struct library *maker = library && library->is_cpp_runtime && argument ? library_at(*(void **)argument) : NULL;
    return maker ? maker : library;
}

static void count_new_thread(struct shared_slot *slot, uint64_t index, uint64_t alive, uint64_t all_alive) {
    struct shared_library *library = &slot->libraries[index];
    raise_to(&library->peak_alive, alive);
    if (!peek(&library->started_ns)) lower_to(&library->started_ns, monotonic_ns());
    raise_to(&slot->peak_threads, all_alive);
    if (!self.has_created[index]) {
        self.has_created[index] = true;
        raise_to(&library->peak_creators, count_up(&library->creators, 1));
    }
    struct shared_event *event = count_up(&library->created, 1) == 1 ? begin_event(slot, EVENT_THREADS) : NULL;
    if (!event) return;
    event->library = index;
    event->number = 1;
    read_python_line(slot, &event->place);
    publish_event(event, EVENT_THREADS);
}

// A seccomp filter answers EPERM, and so does the kernel to a priority that the user may not have.
static bool is_for_want_of_threads(int error, const pthread_attr_t *attributes) {
    int scheduling = PTHREAD_INHERIT_SCHED;
    if (attributes) pthread_attr_getinheritsched(attributes, &scheduling);
    return error == EAGAIN || error == ENOMEM || (error == EPERM && scheduling == PTHREAD_INHERIT_SCHED);
}

int create_observed_thread(create_function *create, pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*routine)(void *), void *argument) {
    struct shared_slot *slot = claim_slot();
    if (!slot) return create(thread, attributes, routine, argument);
    pthread_once(&ending_key_once, create_ending_key);
    note_main_counts((const void *)routine);
    uint64_t index = publish_library(slot, owner_of(routine, argument));
    struct shared_library *library = &slot->libraries[index];
    struct launch *launch = malloc(sizeof *launch);
    if (!launch) return create(thread, attributes, routine, argument);
    *launch = (struct launch){routine, argument, index, own_tid()};
    // Counted first, since the thread may end before `create` returns.
    uint64_t alive = count_up(&library->alive, 1), all_alive = count_up(&slot->threads_alive, 1);
    uint64_t start_ns = monotonic_ns();
    int error = create(thread, attributes, run_thread, launch);
    if (error) {
        free(launch);
        count_down(&library->alive);
        count_down(&slot->threads_alive);
        if (is_for_want_of_threads(error, attributes)) note_failure(slot, index, error, attributes);
        return error;
    }
    count_up(&library->creation_ns, monotonic_ns() - start_ns);
    count_new_thread(slot, index, alive, all_alive);
    return 0;
}

void note_threads_left_behind(void) {
    struct shared_slot *slot = current_slot();
    for (size_t index = 0; slot && index < smaller(peek(&slot->library_count), MAX_LIBRARIES); index++)
        raise_to(&slot->libraries[index].threads_at_fork, peek(&slot->libraries[index].alive));
}

void note_final_times(void) {
    struct shared_slot *slot = current_slot();
    if (!slot || slot->pid != (uint64_t)getpid()) return;
    for (size_t index = 0; index < peek(&slot->thread_high_water) && index < MAX_THREADS; index++) {
        struct shared_thread *entry = &slot->threads[index];
        uint64_t tid = entry->tid;
        if (tid) read_times(tid, &entry->cpu_ns, &entry->wait_ns);
    }
    read_times(slot->pid, &slot->main_cpu_ns, &slot->main_wait_ns);
    note_address_space(slot);
    slot->exit_ns = monotonic_ns();
}
