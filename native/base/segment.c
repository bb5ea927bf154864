#include "base/segment.h"

#include <errno.h>
#include <sys/shm.h>
#include <sys/syscall.h>

// A key is held only between creation and removal. It marks the mapping in /proc, and lets a later process find the
// segment of one that was killed at that very moment.
#define FIRST_KEY 0x1e5b1a00
#define KEYS 256

static long control(long segment, int command, void *answer) {
    return call_kernel(SYS_shmctl, segment, command, (long)answer, 0);
}

bool segment_calls_are_safe(void) {
    int own = seccomp_filters_in("/proc/thread-self/status");
    return own == 0 || (own > 0 && own == seccomp_filters_in("/proc/1/status"));
}

static bool are_plentiful(void) {
    struct shminfo limits = {0};
    struct shm_info use = {0};
    if (control(0, IPC_INFO, &limits) < 0 || control(0, SHM_INFO, &use) < 0) return false;
    return (unsigned long)use.used_ids < limits.shmmni / 4;
}

static void remove_if_abandoned(key_t key, size_t size) {
    struct shmid_ds facts = {0};
    long segment = call_kernel(SYS_shmget, key, 0, 0, 0);
    if (segment < 0 || control(segment, IPC_STAT, &facts) < 0 || facts.shm_segsz != size || facts.shm_nattch) return;
    if (call_kernel(SYS_kill, facts.shm_cpid, 0, 0, 0) == -ESRCH) control(segment, IPC_RMID, NULL);
}

void *segment_create(size_t size) {
    if (!are_plentiful()) return NULL;
    for (key_t key = FIRST_KEY; key < FIRST_KEY + KEYS; key++) {
        long segment = call_kernel(SYS_shmget, key, (long)size, IPC_CREAT | IPC_EXCL | 0600, 0);
        if (segment == -EEXIST) {
            remove_if_abandoned(key, size);
            continue;
        }
        if (segment < 0) return NULL;
        long address = call_kernel(SYS_shmat, segment, 0, 0, 0);
        control(segment, IPC_RMID, NULL);
        return address < 0 ? NULL : (void *)address;
    }
    return NULL;
}

// Not shmdt, which a filter that came after the segment may forbid.
void segment_detach(void *memory, size_t size) { call_kernel(SYS_munmap, (long)memory, (long)size, 0, 0); }
