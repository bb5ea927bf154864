#include "observer/failure.h"
#include "base/cgroup.h"
#include "observer/slot.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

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

static bool can_map(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory != MAP_FAILED) munmap(memory, size);
    return memory != MAP_FAILED;
}

static uint64_t address_space_used(void) {
    char sizes[128];
    uint64_t pages = 0;
    read_text_file("/proc/self/statm", sizes, sizeof sizes);
    for (const char *digit = sizes; *digit >= '0' && *digit <= '9'; digit++) pages = pages * 10 + (*digit - '0');
    return pages * getpagesize();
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
    failure->address_space_used = address_space_used();
    failure->pids_max = cgroup_pids_limit("");
    failure->time_ns = monotonic_ns();
    errno = saved_errno;
}
