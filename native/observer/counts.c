// threadpoolctl sets a count through a handle on the runtime, where no preload sees it. So the main thread is asked
// for its count whenever it may be handing work to another: as it starts a thread, and as it waits on a semaphore.
#include "observer/counts.h"
#include "observer/hooks.h"
#include "observer/slot.h"
#include "observer/threads.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

void compare_with_main_count(struct shared_slot *slot, struct runtime *runtime, int count, unsigned requested) {
    int limit = atomic_load_explicit(&runtime->main_count, memory_order_relaxed);
    if (is_main_thread(slot)) {
        if (limit != count) runtime->main_count = count;
        return;
    }
    if (!limit || count <= limit || requested <= (unsigned)limit) return;
    struct shared_library *library = &slot->libraries[publish_library(slot, runtime->library)];
    count_up(&library->unlimited_calls, 1);
    atomic_store_explicit(&library->main_count, limit, memory_order_relaxed);
    atomic_store_explicit(&library->other_count, count, memory_order_relaxed);
}

// A question would start LLVM's runtime, which then reads its variables and refuses a second copy. One that has started
// has made this file.
static bool can_ask_kmp(const struct shared_slot *slot, const void *caller) {
    size_t copies = 0;
    for (const struct provider *provider = loader_providers(); provider; provider = provider->next)
        copies += !provider->is_gnu;
    const struct library *library = library_at(caller);
    if (copies != 1 || (library && library->runtime_kind)) return false;
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/__KMP_REGISTERED_LIB_%d_%d", (int)slot->pid, (int)getuid());
    return access(path, F_OK) == 0;
}

void note_main_counts(const void *caller) {
    struct shared_slot *slot = current_slot();
    if (!slot || !is_main_thread(slot)) return;
    int saved_errno = errno;
    for (const struct provider *provider = loader_providers(); provider; provider = provider->next) {
        struct runtime *runtime = provider->data;
        if (!runtime || !runtime->get_max_threads || !runtime->in_parallel) continue;
        if ((provider->is_gnu || can_ask_kmp(slot, caller)) && !runtime->in_parallel())
            runtime->main_count = runtime->get_max_threads();
    }
    errno = saved_errno;
}
