// What the native libraries need from Linux and glibc. Every C file includes this, directly or not.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#ifdef unspin_observer_EXPORTS
// The observer is always preloaded, and its hooks run inside allocators, where thread-locals must cost no call.
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local // see base/thread_local.h
#endif
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// For values that order nothing else, and whose lost updates do no harm.
#define PEEK(hint) atomic_load_explicit(&(hint), memory_order_relaxed)
#define HINT(hint, value) atomic_store_explicit(&(hint), value, memory_order_relaxed)

static inline uint64_t smaller(uint64_t first, uint64_t second) { return first < second ? first : second; }
static inline uint64_t larger(uint64_t first, uint64_t second) { return first > second ? first : second; }

// Two 64-byte lines, because processors fetch them in pairs.
#define CACHE_LINE 128
// CPU masks hold this many CPUs, the kernel's own maximum.
#define MAX_CPUS 8192

// glibc 2.32 and 2.34 gave these functions new versions. Asking for the first keeps a wheel loadable on older systems.
#if defined(__x86_64__)
#define USE_FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.2.5")
#else
#define USE_FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.17")
#endif
USE_FIRST_VERSION(dladdr);
USE_FIRST_VERSION(dlerror);
USE_FIRST_VERSION(dlopen);
USE_FIRST_VERSION(dlsym);
USE_FIRST_VERSION(dlvsym);
USE_FIRST_VERSION(pthread_attr_getstacksize);
USE_FIRST_VERSION(pthread_attr_setstacksize);
USE_FIRST_VERSION(pthread_create);
USE_FIRST_VERSION(pthread_detach);
USE_FIRST_VERSION(pthread_getspecific);
USE_FIRST_VERSION(pthread_join);
USE_FIRST_VERSION(pthread_key_create);
USE_FIRST_VERSION(pthread_mutex_trylock);
USE_FIRST_VERSION(pthread_once);
USE_FIRST_VERSION(pthread_setspecific);
USE_FIRST_VERSION(pthread_sigmask);

typedef struct {
    uint64_t words[MAX_CPUS / 64];
} cpu_mask;

static inline bool mask_has(const cpu_mask *mask, unsigned cpu) { return mask->words[cpu / 64] >> cpu % 64 & 1; }
static inline void mask_add(cpu_mask *mask, unsigned cpu) { mask->words[cpu / 64] |= (uint64_t)1 << cpu % 64; }
unsigned mask_count(const cpu_mask *mask);

// A raw system call, which is no cancellation point, and which no other preload sees. An error comes back negated:
// nothing in this header touches errno.
long call_kernel(long number, long first, long second, long third, long fourth);
pid_t own_thread_id(void);

// The calling thread's affinity, or another's.
bool get_affinity(cpu_mask *mask);
bool get_affinity_of(pid_t thread, cpu_mask *mask);
bool set_affinity(const cpu_mask *mask);

static inline void cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb" ::: "memory"); // `yield` takes no time on most Arm cores
#endif
}

// Sleeps while *word == expected. May return early, so callers loop. A timeout of 0 means none.
void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
void futex_wake(_Atomic uint32_t *word, int count);

uint64_t clock_ns(clockid_t clock);
uint64_t monotonic_ns(void);
// The same clock as of the kernel's last tick, which is several times cheaper to read.
uint64_t coarse_ns(void);

// Of a thread of this process, or with 0 of the calling one.
static inline clockid_t cpu_clock_of(pid_t thread) {
    enum { ID_SHIFT = 3, THREADS_CPU_TIME = 6 }; // how the kernel numbers a thread's clock
    return ~(unsigned)thread << ID_SHIFT | THREADS_CPU_TIME;
}

// 0 if that thread has ended.
uint64_t cpu_time_of(pid_t thread);

// What a system call costs beyond the microsecond that it may on a real kernel. In a sandbox such as gVisor that is
// from a few to fifty microseconds. It is measured once.
uint64_t system_call_surcharge_ns(void);

// Reads at most size - 1 bytes and terminates them. False, with an empty text, if the file cannot be read.
bool read_text_file(const char *path, char *text, size_t size);

// The number after so many spaces in a short file, or 0. A sandbox may lack a file of /proc, or fill it with zeros.
uint64_t read_number_in(const char *path, unsigned spaces);

// Whether the thread with this `stat` file in /proc is running, or waiting for a CPU.
bool is_runnable(const char *stat_path);

// How many filters the task with this `status` file has, or before Linux 5.9 its mode. Negative if unknown.
int seccomp_filters_in(const char *status_path);

// The variable is set to something other than a word for no.
bool is_switched_on(const char *variable);
bool is_a_yes(const char *value);
static inline bool unspin_is_disabled(void) { return is_switched_on("UNSPIN_DISABLE"); }

// Prints "unspin: ..." and exits with status 1, as libgomp does when it cannot go on.
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Zeroed and aligned to a cache line, to be released with free. Running out of memory is fatal.
void *allocate(size_t size);
// The same without the alignment, for records that come and go: glibc reuses aligned blocks poorly, and the heap
// creeps.
void *allocate_unaligned(size_t size);
// For a block that may never be freed. Keeps it reachable, or a leak checker would fail the program for it.
void *keep_forever(void *block);
