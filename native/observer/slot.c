#include "observer/slot.h"
#include "observer/endings.h"
#include "observer/failure.h"
#include "observer/libraries.h"
#include "observer/regions.h"
#include "observer/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHARED_BYTES (HEADER_BYTES + (size_t)MAX_SLOTS * SLOT_BYTES)

static struct shared_header *header;
static char memory_path[64];
static struct shared_slot *_Atomic own_slot;
enum { UNCLAIMED, CLAIMING, SETTLED };
static _Atomic int claim_state;
static THREAD_LOCAL bool is_claiming;

// Noted as the process starts, for a slot that may be claimed much later.
static struct { uint64_t pid, parent, forked, time_ns, cpus; } start;

static void note_start(bool forked) {
    cpu_mask mask;
    start.pid = getpid();
    start.parent = getppid();
    start.forked = forked;
    start.time_ns = monotonic_ns();
    start.cpus = get_affinity(&mask) ? mask_count(&mask) : 0;
}

static void start_afresh_in_child(void) {
    own_slot = NULL;
    claim_state = UNCLAIMED;
    note_start(true);
    note_birth(header, true);
    forget_published_libraries();
    forget_threads();
    forget_sites();
}

// One part at a time, so that a limit on address space is hardly touched. No descriptor stays open.
static void *map_shared(size_t offset, size_t size) {
    int file = open(memory_path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) return NULL;
    uint64_t magic = 0;
    // The doctor may have gone, and its PID have passed to another process.
    bool is_ours = lseek(file, 0, SEEK_END) == (off_t)SHARED_BYTES &&
                   pread(file, &magic, sizeof magic, 0) == sizeof magic && magic == LAYOUT_MAGIC;
    void *memory = is_ours ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset) : MAP_FAILED;
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

void attach_to_doctor(void) {
    const char *path = getenv("UNSPIN_OBSERVE");
    if (header || !path || strlen(path) >= sizeof memory_path) return;
    strcpy(memory_path, path);
    struct shared_header *found = map_shared(0, HEADER_BYTES);
    if (!found || found->slot_size != sizeof(struct shared_slot)) return;
    note_start(false);
    uint64_t nobody = 0;
    atomic_compare_exchange_strong(&found->root_pid, &nobody, start.pid);
    count_up(&found->processes, 1);
    note_birth(found, false);
    header = found;
    pthread_atfork(NULL, NULL, start_afresh_in_child);
}

struct shared_header *shared_header(void) {
    return header;
}

static bool holds_a_word(const char *words, const char *name, size_t length) {
    for (const char *word = words; *word; word += strlen(word) + 1)
        if (memmem(name, length, word, strlen(word))) return true;
    return false;
}

bool is_library_of_interest(const char *path) {
    return header && holds_a_word(header->library_words, path, strlen(path));
}

bool is_variable_of_interest(const char *name, size_t length) {
    return header && holds_a_word(header->variable_words, name, length);
}

text save_text(struct shared_slot *slot, const char *source, size_t limit) {
    size_t length = strnlen(source, limit);
    uint64_t end = count_up(&slot->text_used, length + 1);
    if (end >= TEXT_BYTES) return 0;
    memcpy(slot->texts + end - length, source, length);
    return end - length;
}

static text save_command(struct shared_slot *slot) {
    char words[1024];
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t length = read(file, words, sizeof words);
    close(file);
    for (ssize_t index = 0; index < length; index++)
        if (!words[index]) words[index] = ITEM_END;
    return length > 0 ? save_text(slot, words, length) : 0;
}

static text save_variables(struct shared_slot *slot) {
    char list[4096];
    size_t used = 0;
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = strnlen(*entry, 1024);
        if (used + length >= sizeof list || !is_variable_of_interest(*entry, strcspn(*entry, "="))) continue;
        memcpy(list + used, *entry, length);
        used += length;
        list[used++] = ITEM_END;
    }
    return save_text(slot, list, used);
}

static struct shared_slot *take_free_slot(void) {
    count_up(&header->claims, 1);
    for (size_t index = 0; index < MAX_SLOTS; index++) {
        uint32_t nobody = 0;
        if (!header->owners[index] && atomic_compare_exchange_strong(&header->owners[index], &nobody, start.pid))
            return map_shared(HEADER_BYTES + index * SLOT_BYTES, SLOT_BYTES);
    }
    count_up(&header->turned_away, 1);
    return NULL;
}

static void describe_process(struct shared_slot *slot) {
    slot->pid = start.pid;
    slot->parent = start.parent;
    slot->forked = start.forked;
    slot->start_ns = start.time_ns;
    slot->start_cpus = start.cpus;
    slot->command = save_command(slot);
    slot->variables = save_variables(slot);
    slot->library_count = slot->site_count = slot->threads_alive = slot->peak_threads = 1;
    slot->libraries[0].ready = true;
    publish_libraries_of_interest(slot);
    note_address_space(slot);
    slot->ready = true;
}

struct shared_slot *claim_slot(void) {
    if (likely(claim_state == SETTLED) || !header || is_claiming) return own_slot;
    // A child of vfork or of a raw clone shares or copies our state without having run the fork handler.
    if ((uint64_t)getpid() != start.pid) return NULL;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_claiming = true;
    int expected = UNCLAIMED;
    if (atomic_compare_exchange_strong(&claim_state, &expected, CLAIMING)) {
        struct shared_slot *slot = take_free_slot();
        if (slot) describe_process(slot);
        own_slot = slot;
        claim_state = SETTLED;
    }
    while (claim_state != SETTLED) sched_yield();
    is_claiming = false;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return own_slot;
}

struct shared_slot *current_slot(void) {
    return atomic_load_explicit(&own_slot, memory_order_acquire);
}

void claim_slot_if_expected(void) {
    if (!header) return;
    bool expected = header->root_pid == start.pid;
    for (size_t index = 0; index < MAX_SLOTS && !expected; index++)
        expected = atomic_load_explicit(&header->owners[index], memory_order_relaxed) == start.pid;
    if (expected) claim_slot();
}

struct shared_event *begin_event(struct shared_slot *slot, enum event_kind kind) {
    if (!slot || count_up(&slot->events_by_kind[kind], 1) > EVENTS_PER_KIND) return NULL;
    uint64_t index = count_up(&slot->event_count, 1) - 1;
    if (index >= COUNT_OF(slot->events)) return NULL;
    slot->events[index].time_ns = monotonic_ns();
    return &slot->events[index];
}
