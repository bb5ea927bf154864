#include "base/system.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

long call_kernel(long number, long first, long second, long third, long fourth) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth, x4 __asm__("x4") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    return x0;
#endif
}

pid_t own_thread_id(void) { return (pid_t)call_kernel(SYS_gettid, 0, 0, 0, 0); }

unsigned mask_count(const cpu_mask *mask) {
    unsigned count = 0;
    for (size_t i = 0; i < COUNT_OF(mask->words); i++)
        if (mask->words[i]) count += __builtin_popcountll(mask->words[i]);
    return count;
}

bool get_affinity(cpu_mask *mask) { return get_affinity_of(0, mask); }

bool get_affinity_of(pid_t thread, cpu_mask *mask) {
    memset(mask, 0, sizeof *mask);
    return call_kernel(SYS_sched_getaffinity, thread, sizeof *mask, (long)mask, 0) > 0;
}

bool set_affinity(const cpu_mask *mask) {
    return call_kernel(SYS_sched_setaffinity, 0, sizeof *mask, (long)mask, 0) == 0;
}

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns) {
    struct timespec timeout = {timeout_ns / 1000000000, timeout_ns % 1000000000};
    call_kernel(SYS_futex, (long)word, FUTEX_WAIT_PRIVATE, expected, timeout_ns ? (long)&timeout : 0);
}

void futex_wake(_Atomic uint32_t *word, int count) { call_kernel(SYS_futex, (long)word, FUTEX_WAKE_PRIVATE, count, 0); }

uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

uint64_t monotonic_ns(void) { return clock_ns(CLOCK_MONOTONIC); }

uint64_t coarse_ns(void) { return clock_ns(CLOCK_MONOTONIC_COARSE); }

uint64_t cpu_time_of(pid_t thread) {
    struct timespec time = {0};
    call_kernel(SYS_clock_gettime, cpu_clock_of(thread), (long)&time, 0, 0);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

uint64_t system_call_surcharge_ns(void) {
    enum { ORDINARY_NS = 1000, TRIES = 8 };
    static _Atomic uint64_t known_ns;
    uint64_t least_ns = PEEK(known_ns);
    if (unlikely(!least_ns)) {
        least_ns = UINT64_MAX;
        for (int try = 0; try < TRIES && least_ns > ORDINARY_NS; try++) {
            uint64_t before_ns = monotonic_ns();
            own_thread_id();
            least_ns = larger(smaller(least_ns, monotonic_ns() - before_ns), ORDINARY_NS);
        }
        HINT(known_ns, least_ns);
    }
    return least_ns - ORDINARY_NS;
}

bool read_text_file(const char *path, char *text, size_t size) {
    text[0] = '\0';
    long file = call_kernel(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
    if (file < 0) return false;
    size_t length = 0;
    long count;
    while ((count = call_kernel(SYS_read, file, (long)(text + length), size - 1 - length, 0)) > 0) length += count;
    call_kernel(SYS_close, file, 0, 0, 0);
    text[length] = '\0';
    return count == 0;
}

uint64_t read_number_in(const char *path, unsigned spaces) {
    char text[96];
    if (!read_text_file(path, text, sizeof text)) return 0;
    const char *next = text;
    while (spaces && *next) spaces -= *next++ == ' ';
    uint64_t number = 0;
    while (*next >= '0' && *next <= '9') number = 10 * number + (*next++ - '0');
    return number;
}

// The state follows the name, which is in parentheses and may hold any character.
bool is_runnable(const char *stat_path) {
    char text[128];
    read_text_file(stat_path, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

int seccomp_filters_in(const char *status_path) {
    char status[4096];
    read_text_file(status_path, status, sizeof status);
    const char *field = strstr(status, "\nSeccomp_filters:\t");
    if (!field) field = strstr(status, "\nSeccomp:\t");
    if (!field) return -1;
    int count = 0;
    for (field = strchr(field, '\t') + 1; *field >= '0' && *field <= '9'; field++) count = 10 * count + (*field - '0');
    return count;
}

bool is_a_yes(const char *value) {
    static const char *const words_for_no[] = {"", "0", "false", "no", "off"};
    for (size_t i = 0; value && i < COUNT_OF(words_for_no); i++)
        if (strcasecmp(value, words_for_no[i]) == 0) return false;
    return value != NULL;
}

bool is_switched_on(const char *variable) { return is_a_yes(getenv(variable)); }

void fatal(const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "unspin: %s\n", message);
    exit(1);
}

void *allocate(size_t size) {
    void *memory;
    if (posix_memalign(&memory, CACHE_LINE, size)) fatal("out of memory allocating %zu bytes", size);
    return memset(memory, 0, size);
}

void *allocate_unaligned(size_t size) {
    void *memory = malloc(size);
    if (!memory) fatal("out of memory allocating %zu bytes", size);
    return memset(memory, 0, size);
}

void *keep_forever(void *block) {
    static struct kept {
        struct kept *earlier;
        void *block;
    } * _Atomic newest;
    if (!block) return NULL;
    struct kept *kept = allocate_unaligned(sizeof *kept);
    kept->block = block;
    kept->earlier = atomic_exchange(&newest, kept);
    return block;
}
