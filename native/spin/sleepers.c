#include "spin/sleepers.h"
#include "spin/assembler.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SEARCHED_PAGES = 16, PAGE_WORDS = 512 };
enum { A_WHILE_NS = 1000 * 1000, PATIENCES_FOR_A_CPU = 5, LOOKS_TO_GIVE_UP = 16 };

struct look {
    const struct jumps *jumps;
    uintptr_t base;
    uint64_t patient_until_ns, deadline_ns; // between them, only a thread that lacks a CPU is waited for
    bool accepts_progress, has_clocks;
    const char *own;
};

static bool is_inside_a_jump(const struct look *look, uintptr_t address) {
    const struct jump *jump = look->jumps->list, *end = jump + look->jumps->count;
    address -= look->base;
    if (address < jump->address || address >= end[-1].address + JUMP_BYTES) return false;
    while (address >= jump->address + JUMP_BYTES) jump++;
    return address >= jump->address + HOLD_BYTES;
}

// A signal handler that sleeps, as a collector's does, has left the place that it interrupted on the thread's stack.
static bool was_interrupted_in_a_jump(const struct look *look, const char *thread) {
    char path[320], call[256];
    snprintf(path, sizeof path, "/proc/self/task/%s/syscall", thread);
    // The line ends with the stack pointer and the program counter.
    char *last = read_text_file(path, call, sizeof call) ? strrchr(call, ' ') : NULL;
    if (!last) return call[0]; // it is running again, or the system does not say
    *last = '\0';
    last = strrchr(call, ' ');
    uintptr_t words[PAGE_WORDS], place = last ? strtoul(last, NULL, 16) & -sizeof place : 0;
    int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    bool is_found = false;
    for (int page = 0; page < SEARCHED_PAGES && !is_found; page++, place += sizeof words) {
        ssize_t size = pread(memory, words, sizeof words, place);
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *words; i++) is_found |= is_inside_a_jump(look, words[i]);
        if (size != sizeof words) break;
    }
    if (memory >= 0) close(memory);
    return is_found;
}

// As /proc gives it. One that has gone is a zombie, and one that cannot be read is running.
static char state_of(const char *thread) {
    char path[320], status[128];
    snprintf(path, sizeof path, "/proc/self/task/%s", thread);
    if (access(path, F_OK)) return errno == ENOENT ? 'Z' : 'R';
    read_text_file(strcat(path, "/stat"), status, sizeof status);
    // The state follows the name, which may itself hold brackets.
    const char *name_end = strrchr(status, ')');
    return name_end && name_end[1] ? name_end[2] : 'R';
}

// 0 where that is not known.
static uint64_t time_run_ns(const struct look *look, const char *thread) {
    return look->has_clocks ? cpu_time_of(strtoul(thread, NULL, 10)) : 0;
}

static bool wait_for(const struct look *look, const char *thread) {
    uint64_t run_ns = time_run_ns(look, thread), enough_ns = run_ns + A_WHILE_NS;
    for (int late_looks = 0;; usleep(500)) {
        char state = state_of(thread);
        if (state == 'Z' || (state == 'S' && !was_interrupted_in_a_jump(look, thread))) return true;
        uint64_t now_ns = monotonic_ns(), had_run_ns = run_ns;
        run_ns = time_run_ns(look, thread);
        if (look->accepts_progress && run_ns >= enough_ns) return true;
        bool lacks_cpu = (state == 'R' || state == 'D') && run_ns <= had_run_ns;
        late_looks += now_ns > look->patient_until_ns && !lacks_cpu;
        if (late_looks == LOOKS_TO_GIVE_UP || now_ns > look->deadline_ns) return false;
    }
}

static size_t count_seen(DIR *threads, const struct look *look) {
    size_t count = 0;
    rewinddir(threads);
    for (struct dirent *thread; (thread = readdir(threads));) {
        if (thread->d_name[0] == '.') continue;
        if (strcmp(thread->d_name, look->own) && !wait_for(look, thread->d_name)) return 0;
        count++;
    }
    return count;
}

static bool see_others(struct look look, uint64_t patience_ns, uint64_t longest_ns) {
    // By the number that /proc knows it by, which in a container need not be gettid's. Clocks go by gettid's.
    char own[64] = "";
    DIR *threads = readlink("/proc/thread-self", own, sizeof own - 1) > 0 ? opendir("/proc/self/task") : NULL;
    if (!threads) return false;
    look.own = strrchr(own, '/') + 1;
    look.has_clocks = atol(look.own) == syscall(SYS_gettid);
    uint64_t now_ns = monotonic_ns();
    look.patient_until_ns = now_ns + patience_ns;
    look.deadline_ns = now_ns + (look.has_clocks ? longest_ns : patience_ns);
    // A listing can skip a thread when another ends meanwhile, so it is repeated until two agree.
    size_t before, count = SIZE_MAX;
    do {
        before = count;
        count = monotonic_ns() > look.deadline_ns ? 0 : count_seen(threads, &look);
    } while (count && count != before);
    closedir(threads);
    return count;
}

bool others_are_seen_asleep(const struct jumps *jumps, uintptr_t base, uint64_t patience_ns) {
    return see_others((struct look){jumps, base, .accepts_progress = false}, patience_ns,
                      PATIENCES_FOR_A_CPU * patience_ns);
}

bool others_have_moved_on(const struct jumps *jumps, uintptr_t base) {
    uint64_t patience_ns = (uint64_t)PATIENCES_FOR_A_CPU * LONG_PATIENCE_NS;
    return see_others((struct look){jumps, base, .accepts_progress = true}, patience_ns, patience_ns);
}
