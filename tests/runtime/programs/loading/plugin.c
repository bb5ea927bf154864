/* A library that uses OpenMP, as a wheel's extension module does. */
#include "../check.h"
#include <dlfcn.h>

/* A construct with no region around it in this library: every member of the caller's team calls this. */
void share_work(int *sum) {
#pragma omp for schedule(dynamic, 3)
    for (int i = 0; i < 100; i++) __atomic_fetch_add(sum, i, __ATOMIC_RELAXED);
#pragma omp for schedule(guided) ordered
    for (int i = 0; i < 10; i++) {
#pragma omp ordered
        *sum = *sum * 3 % 10007 + i;
    }
#pragma omp sections
    {
        count(sum);
#pragma omp section
        count(sum);
    }
#pragma omp single
    ++*sum;
}

/* Runs a team of the default size, and returns that size. */
int run_team(void (*work)(int *), int *sum) {
    int members = 0;
#pragma omp parallel
    {
        count(&members);
        work(sum);
    }
#ifndef NO_COUNT_QUERY /* most of scikit-learn's modules import no query that would show their runtime */
    CHECK(members == omp_get_max_threads());
#endif
    return members;
}

#ifdef REGION_AT_LOAD
__attribute__((constructor)) static void at_load(void) { check_team_of(3); }
__attribute__((destructor)) static void at_unload(void) { check_team_of(4); }
#endif

/* Each ends in a jump to the runtime, which so gets the return address of another library. */
void end_in_barrier(int *sum) {
    count(sum);
#pragma omp barrier
}

void end_in_task_group(int *sum) {
#pragma omp taskgroup
    count(sum);
}

int end_in_size_query(void) { return omp_get_num_threads(); }
int end_in_number_query(void) { return omp_get_thread_num(); }

/* Adds up what those two of another library answer, times 100, and what this library's runtime does. */
int (*other_size_query)(void), (*other_number_query)(void);
void ask_both(int *sum) {
    int theirs = other_size_query() + other_number_query(), own = omp_get_num_threads() + omp_get_thread_num();
    __atomic_fetch_add(sum, 100 * theirs + own, __ATOMIC_RELAXED);
}

/* Member 0 is the one thread that also belongs to the team around this one. */
void ask_outer_team(int *sum) {
    if (omp_get_thread_num() == 0) *sum = 100 * other_size_query() + omp_get_num_threads();
}

/* Only member 0 calls `work`, which must not meet this team. */
int run_on_one_member(void (*work)(int *), int *sum) {
    int members = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() == 0) work(sum);
        count(&members);
    }
    return members;
}

#ifdef KEEPS_POINTER
/* Only LLVM's and Intel's runtimes have this. */
extern void weak_set_blocktime(int) __asm__("kmp_set_blocktime") __attribute__((weak));

void probe_for_llvm(int *sum) { __atomic_store_n(sum, weak_set_blocktime != NULL, __ATOMIC_RELAXED); }

static int (*kept_thread_num)(void);

__attribute__((constructor)) static void keep_pointer(void) { kept_thread_num = omp_get_thread_num; }

void use_kept_pointer(int *sum) { __atomic_fetch_add(sum, 1 << kept_thread_num(), __ATOMIC_RELAXED); }
#endif

/* Stands in for the usual start-up code under -Wl,-init. */
void set_up(void) {}

/* Adds what this thread has kept from earlier regions. */
void keep_state(int *sum) {
    static __thread int state;
    __atomic_fetch_add(sum, state += omp_get_thread_num() + 1, __ATOMIC_RELAXED);
}

#ifdef CHECKS_IMPORT
/* 1 if this library's import leads to an export, as the loader binds it, and not to a private function. */
void check_import(int *sum) {
    void *bound_to = (void *)omp_get_thread_num;
    __asm__("" : "+r"(bound_to));
    Dl_info owner;
    __atomic_store_n(sum, dladdr(bound_to, &owner) && owner.dli_saddr == bound_to, __ATOMIC_RELAXED);
}
#endif

#ifdef CANCELS
void cancel_work(int *sum) {
#pragma omp for schedule(monotonic : dynamic)
    for (int i = 0; i < 1000; i++) {
        if (i == 0) {
            count(sum);
#pragma omp cancel for
        }
        for (;;) {
#pragma omp cancellation point for
        }
    }
}
#endif
