#include "observer/failure.h"
#include "base/cgroup.h"
#include "loader/known_pools.h"
#include "observer/hooks.h"
#include "observer/libraries.h"
#include "observer/slot.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LARGEST_LIBRARY_BYTES (64 << 20)

USE_FIRST_VERSION(pthread_attr_getstacksize);

static uint64_t soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

static size_t stack_size_of(const pthread_attr_t *attributes) {
    pthread_attr_t defaults;
    size_t size = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
    pthread_attr_destroy(&defaults);
    return size;
}

static THREAD_LOCAL volatile bool is_probing;

static bool can_map(size_t size) {
    is_probing = true;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    is_probing = false;
    if (memory != MAP_FAILED) munmap(memory, size);
    return memory != MAP_FAILED;
}

static uint64_t status_bytes(const char *field) {
    char status[2048];
    read_text_file("/proc/self/status", status, sizeof status);
    const char *digit = strstr(status, field);
    if (!digit) return 0;
    uint64_t kibibytes = 0;
    for (digit += strcspn(digit, "0123456789"); *digit >= '0' && *digit <= '9'; digit++)
        kibibytes = kibibytes * 10 + (*digit - '0');
    return kibibytes << 10;
}

void note_address_space(struct shared_slot *slot) {
    if (!(slot->address_space_limit = soft_limit(RLIMIT_AS))) return;
    slot->address_space_peak = status_bytes("VmPeak:");
    slot->stack_size = stack_size_of(NULL);
}

// The slot's entry for the BLAS that asks for one of its buffers, or null for any other mapping.
static struct shared_library *buffer_owner(struct shared_slot *slot, size_t size, const void *caller) {
    struct library *library = size >= LEAST_BUFFER_BYTES ? library_at(caller) : NULL;
    if (!library || !library->published || !thread_buffer_bytes(library->path)) return NULL;
    slot->libraries[library->published].buffer_size = size;
    return &slot->libraries[library->published];
}

void note_mapping(size_t size, const void *caller) {
    struct shared_slot *slot = current_slot();
    struct shared_library *owner = slot ? buffer_owner(slot, size, caller) : NULL;
    if (!owner) return;
    count_up(&owner->buffers, 1);
    if (!peek(&owner->created) && !peek(&owner->alive)) owner->has_early_buffers = true;
}

void note_loader_error(const char *message) {
    struct shared_slot *slot = current_slot();
    if (!slot || !(strstr(message, "failed to map segment") || strstr(message, "cannot map zero-fill"))) return;
    int saved_errno = errno;
    note_address_space(slot);
    uint64_t used = status_bytes("VmSize:"),
             left = slot->address_space_limit - smaller(used, slot->address_space_limit);
    // The loader does not say how much it wanted, and a folder that forbids code gets the same message.
    if (slot->address_space_limit && left < LARGEST_LIBRARY_BYTES)
        slot->refusal = (struct shared_refusal){.size = left + 1, .used = used};
    errno = saved_errno;
}

void note_refused_mapping(size_t size, const void *caller) {
    struct shared_slot *slot = current_slot();
    if (!slot || is_probing || errno != ENOMEM) return;
    note_address_space(slot);
    buffer_owner(slot, size, caller);
    uint64_t used = status_bytes("VmSize:");
    if (slot->address_space_limit && size > slot->address_space_limit - smaller(used, slot->address_space_limit))
        slot->refusal = (struct shared_refusal){publish_library(slot, library_at(caller)), size, used};
    errno = ENOMEM;
}

void note_failure(struct shared_slot *slot, uint64_t library, int error, const pthread_attr_t *attributes) {
    struct shared_failure *failure = &slot->failure;
    if (count_up(&failure->count, 1) > 1) return;
    int saved_errno = errno;
    char cgroups[2048];
    read_text_file("/proc/self/cgroup", cgroups, sizeof cgroups);
    failure->cgroups = save_text(slot, cgroups, sizeof cgroups);
    failure->library = library;
    failure->error = error;
    failure->threads = peek(&slot->threads_alive);
    failure->stack_size = stack_size_of(attributes);
    failure->stack_fits = can_map(failure->stack_size + getpagesize());
    // The kernel does not hold root to this limit.
    failure->process_limit = getuid() == 0 ? 0 : soft_limit(RLIMIT_NPROC);
    failure->address_space_limit = soft_limit(RLIMIT_AS);
    failure->address_space_used = status_bytes("VmSize:");
    note_address_space(slot);
    failure->pids_max = cgroup_pids_limit("");
    failure->time_ns = monotonic_ns();
    errno = saved_errno;
}
