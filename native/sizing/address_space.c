#include "sizing/address_space.h"
#include "handover/variables.h"
#include "loader/known_pools.h"
#include "sizing/budget.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)
#define ARENA_BYTES (64 * MIB)
#define LEAST_LEFT_TO_THE_PROGRAM (256 * MIB)
#define SMALL_PROGRAM_BYTES (128 * MIB)

// Each limit, and the field of /proc/self/statm that it is held against.
static const struct { int resource, field; } limits[] = {{RLIMIT_AS, 0}, {RLIMIT_DATA, 5}};

static _Atomic unsigned fitted;
static _Atomic bool is_full;

size_t parse_stack_size(const char *text) {
    static const char spaces[] = " \t\n\r\f\v", units[] = "bkmg";
    if (!text) return 0;
    text += strspn(text, spaces);
    text += *text == '+';
    if (*text < '0' || *text > '9') return 0;
    char *end;
    uint64_t size = strtoull(text, &end, 10);
    end += strspn(end, spaces);
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end++)) : units + 1;
    if (!unit || end[strspn(end, spaces)]) return 0;
    unsigned shift = 10 * (unsigned)(unit - units);
    return size << shift >> shift == size ? size << shift : 0;
}

static uint64_t largest_stack(void) {
    static const char *const variables[] = {STACK_VARIABLES};
    size_t largest = 0;
    pthread_attr_t defaults;
    if (pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &largest);
        pthread_attr_destroy(&defaults);
    }
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        size_t asked = parse_stack_size(get_variable(variables[i]));
        if (asked > largest) largest = asked;
    }
    return smaller(largest, UINT64_MAX / 2);
}

static uint64_t bytes_in_use(int field) {
    char pages[256], *next = pages;
    read_text_file("/proc/self/statm", pages, sizeof pages);
    while (field--) strtoull(next, &next, 10);
    return strtoull(next, NULL, 10) * (uint64_t)getpagesize();
}

// `taken` is beyond what is in use now, or without `measures` in place of it.
static unsigned threads_that_fit(bool measures, uint64_t taken, uint64_t beside_stack, uint64_t reserve) {
    unsigned threads = 0;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) || limit.rlim_cur == RLIM_INFINITY) continue;
        uint64_t used = taken + (measures ? bytes_in_use(limits[i].field) : 0);
        uint64_t left = limit.rlim_cur - smaller(used, limit.rlim_cur);
        uint64_t spare = smaller(left / 2, left - smaller(reserve, left));
        threads = tighter(threads, (unsigned)smaller(1 + spare / (largest_stack() + beside_stack), MAX_CPUS));
    }
    return threads;
}

void fit_pool_of(const struct image *image) {
    uint64_t buffer = thread_buffer_bytes(image_file_name(image));
    uint64_t beside_stack = buffer ? buffer : ARENA_BYTES;
    fitted = tighter(fitted, threads_that_fit(true, 2 * buffer, beside_stack, LEAST_LEFT_TO_THE_PROGRAM));
    if (threads_that_fit(true, 2 * buffer, beside_stack, 0) == 1) is_full = true;
}

unsigned threads_in_address_space(void) {
    return tighter(fitted, threads_that_fit(false, SMALL_PROGRAM_BYTES, ARENA_BYTES, LEAST_LEFT_TO_THE_PROGRAM));
}

bool has_room_for_second_thread(void) { return !is_full; }
