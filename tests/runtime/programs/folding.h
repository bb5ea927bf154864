/* What the programs in folded/ share. Each holds several cases, and its argument names the one to run. All their
   regions start at one site, so that the site is folded before a hazard first appears there. With EXPECT_GUESTS set, a
   case passes only if it met its hazard in a folded region. */
#pragma once
#include "check.h"
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#define ROUNDS 8
#define WARM_UP_RUNS 200
#define PATIENCE_SECONDS 30
/* The depth of the stack is part of what tells one site from another. */
#define IN_CALLERS_FRAME __attribute__((always_inline)) static inline
#define CASE(name)                                                                                                     \
    { #name, name }

typedef void member_work(int member);

struct test_case {
    const char *name;
    void (*run)(void);
};

/* Goes around libc, so that it tells of the kernel thread that really runs this code, and moves nobody. */
static inline long raw_syscall(long number, long first, long second, long third) {
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second,
                     x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#endif
}

static inline pid_t running_thread(void) { return raw_syscall(SYS_gettid, 0, 0, 0); }

/* The thread whose thread-local state this code has. glibc notes it in a mutex without asking the kernel. */
static inline pid_t own_thread(void) {
    pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&mutex);
    pid_t owner = mutex.__data.__owner;
    pthread_mutex_unlock(&mutex);
    return owner;
}

static inline bool is_guest(void) { return running_thread() != own_thread(); }

static inline bool expects_guests(void) { return getenv("EXPECT_GUESTS"); }

static inline int team_size(void) { return omp_get_num_threads(); }

static inline int last_member(void) { return team_size() - 1; }

static inline int load(int *counter) { return __atomic_load_n(counter, __ATOMIC_ACQUIRE); }

static inline void barrier(void) {
#pragma omp barrier
}

static inline void do_nothing(int member) {}

/* Says whether some member began as a guest. */
__attribute__((noinline)) static bool run_team(member_work *work) {
    int guests = 0;
#pragma omp parallel
    {
        if (is_guest()) count(&guests);
        work(omp_get_thread_num());
    }
    return guests > 0;
}

IN_CALLERS_FRAME void run_empty_teams(int runs) {
    while (runs--) run_team(do_nothing);
}

IN_CALLERS_FRAME void warm_up(void) {
    run_empty_teams(WARM_UP_RUNS);
    for (double start = omp_get_wtime(); expects_guests() && !run_team(do_nothing);)
        CHECK(omp_get_wtime() - start < PATIENCE_SECONDS);
}

/* After its first run, the work meets whatever the runtime has made of its site. */
IN_CALLERS_FRAME void run_more_rounds(member_work *work) {
    for (int round = 1; round < ROUNDS; round++) {
        run_empty_teams(20);
        run_team(work);
    }
}

IN_CALLERS_FRAME void repeat(member_work *work) {
    do warm_up();
    while (!run_team(work) && expects_guests());
    run_more_rounds(work);
}

/* For work that may have to be rescued before any guest begins. Only the count of rescues shows that it was folded. */
IN_CALLERS_FRAME void repeat_waiting(member_work *work) {
    warm_up();
    run_team(work);
    run_more_rounds(work);
}

static member_work *pending_action;

static inline void act_if_guest(int member) {
    if (member != last_member() || (expects_guests() && !is_guest())) return;
    pending_action(member);
    pending_action = NULL;
}

/* For what cannot be repeated, since it ends folding or the process. The last member does it. */
IN_CALLERS_FRAME void once_as_guest(member_work *action) {
    for (pending_action = action; pending_action; run_team(act_if_guest)) warm_up();
}

static inline int run_case(int argc, char **argv, const struct test_case *cases, int length) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 0; i < length; i++) {
        if (argc != 2 || strcmp(argv[1], cases[i].name)) continue;
        cases[i].run();
        puts("done");
        return 0;
    }
    fputs("no such case\n", stderr);
    return 2;
}

#define MAIN(...)                                                                                                      \
    int main(int argc, char **argv) {                                                                                  \
        const struct test_case cases[] = {__VA_ARGS__};                                                                \
        return run_case(argc, argv, cases, LENGTH(cases));                                                             \
    }
