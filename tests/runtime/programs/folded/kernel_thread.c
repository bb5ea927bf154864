/* What a member asks of its kernel thread, or sets there, concerns its own thread and never the caller's. */
#include "../folding.h"
#include <dlfcn.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static pid_t (*ask_for_id)(void);
static long (*found_syscall)(long, ...);

static void check_id(int member) {
    for (int phase = 0; phase < 3; phase++) {
        CHECK(ask_for_id() == own_thread());
        barrier();
    }
}

static void check_ids_from(pid_t (*function)(void)) {
    CHECK(ask_for_id = function);
    repeat(check_id);
}

static pid_t call_syscall(void) { return syscall(SYS_gettid); }

static pid_t call_found_syscall(void) { return found_syscall(SYS_gettid); }

static void id_by_gettid(void) { check_ids_from(gettid); }

static void id_by_syscall(void) { check_ids_from(call_syscall); }

static void id_by_a_global_lookup(void) { check_ids_from(dlsym(RTLD_DEFAULT, "gettid")); }

static void id_by_a_lookup_in_libc(void) {
    CHECK(found_syscall = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall"));
    check_ids_from(call_found_syscall);
}

static long nanoseconds_on(clockid_t clock) {
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The kernel's name for the clock of a thread, whoever asks. */
static clockid_t clock_of(pid_t thread) { return (clockid_t)(~(unsigned)thread << 3 | 6); }

static void read_own_clock(int member) {
    long before = nanoseconds_on(clock_of(own_thread())), now = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    CHECK(before <= now && now <= nanoseconds_on(clock_of(own_thread())));
}

static void cpu_clock(void) { repeat_waiting(read_own_clock); }

static void time_a_later_phase(int member) {
    const long steps = 1000000;
    long before = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID), value = member;
    barrier();
    for (long step = 0; step < steps; step++) __asm__ volatile("" : "+r"(value) : "r"(value *= value + 3));
    barrier();
    /* Each step needs the one before, so no processor takes ten in a nanosecond. */
    CHECK(nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - before > steps / 10);
}

static void cpu_clock_counts_the_members_work(void) { repeat_waiting(time_a_later_phase); }

static void read_own_usage(int member) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    long used = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
                (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
    CHECK(used <= nanoseconds_on(clock_of(own_thread())));
}

static void resource_usage(void) {
    while (nanoseconds_on(clock_of(own_thread())) < 50000000) {
    }
    repeat_waiting(read_own_usage);
}

/* A property is a number that `read_property` gets from the kernel for the thread that is running. */
static long (*read_property)(void);
static long usual_value, changed_value;

static void check_property(int member) {
    for (int phase = 0; phase < 3; phase++) {
        CHECK(read_property() == (member == last_member() ? changed_value : usual_value));
        barrier();
    }
}

IN_CALLERS_FRAME void check_property_for_a_while(void) {
    CHECK(read_property() == usual_value);
    for (int run = 0; run < WARM_UP_RUNS; run++) run_team(check_property);
}

static void check_change(long (*read)(void), member_work *change, long value) {
    read_property = read, usual_value = read(), changed_value = value;
    once_as_guest(change);
    check_property_for_a_while();
}

static long cpus_of_running_thread(void) {
    cpu_set_t cpus = {0};
    CHECK(raw_syscall(SYS_sched_getaffinity, 0, sizeof cpus, (long)&cpus) > 0);
    long sum = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) sum += CPU_ISSET(cpu, &cpus) ? 1 + cpu : 0;
    return sum;
}

static int other_cpu(void) { return atoi(getenv("OTHER_CPU")); }

static cpu_set_t *only_the_other_cpu(void) {
    static cpu_set_t cpus;
    CPU_SET(other_cpu(), &cpus);
    return &cpus;
}

static void pin(int member) {
    cpu_set_t seen;
    CHECK(sched_setaffinity(0, sizeof seen, only_the_other_cpu()) == 0 && sched_getcpu() == other_cpu());
    CHECK(sched_getaffinity(0, sizeof seen, &seen) == 0 && CPU_EQUAL(&seen, only_the_other_cpu()));
}

static void affinity(void) { check_change(cpus_of_running_thread, pin, 1 + other_cpu()); }

static void pin_by_handle(int member) {
    CHECK(pthread_setaffinity_np(pthread_self(), sizeof(cpu_set_t), only_the_other_cpu()) == 0);
    CHECK(cpus_of_running_thread() == changed_value);
}

static void affinity_by_handle(void) { check_change(cpus_of_running_thread, pin_by_handle, 1 + other_cpu()); }

static pid_t last_members_thread;

static void note_thread(int member) { last_members_thread = own_thread(); }

static int runs_on_the_other_cpu;

static void count_runs_on_the_other_cpu(int member) {
    if (member != last_member()) return;
    runs_on_the_other_cpu = cpus_of_running_thread() == 1 + other_cpu() ? runs_on_the_other_cpu + 1 : 0;
}

/* As by taskset. Nobody tells the runtime, so it may take a moment to see. */
static void affinity_set_from_outside(void) {
    once_as_guest(note_thread);
    long cpus = (long)only_the_other_cpu();
    CHECK(raw_syscall(SYS_sched_setaffinity, last_members_thread, sizeof(cpu_set_t), cpus) == 0);
    while (runs_on_the_other_cpu < WARM_UP_RUNS) run_team(count_runs_on_the_other_cpu);
}

static long niceness_of_running_thread(void) { return 20 - raw_syscall(SYS_getpriority, PRIO_PROCESS, 0, 0); }

static void call_nice(int member) { CHECK(nice(40) == 19); }

static void niceness(void) { check_change(niceness_of_running_thread, call_nice, 19); }

static void call_setpriority(int member) {
    CHECK(setpriority(PRIO_PROCESS, 0, 19) == 0 && getpriority(PRIO_PROCESS, 0) == 19);
}

static void priority(void) { check_change(niceness_of_running_thread, call_setpriority, 19); }

static long policy_of_running_thread(void) { return raw_syscall(SYS_sched_getscheduler, 0, 0, 0); }

static void become_batch(int member) { CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0); }

static void policy(void) { check_change(policy_of_running_thread, become_batch, SCHED_BATCH); }

static long blocks_the_signal(void) {
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
    return sigismember(&mask, SIGUSR1);
}

static void block_the_signal(int member) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    CHECK(sigprocmask(SIG_BLOCK, &mask, NULL) == 0);
}

static void signal_mask(void) { check_change(blocks_the_signal, block_the_signal, 1); }

static long is_renamed(void) {
    char name[16];
    CHECK(pthread_getname_np(pthread_self(), name, sizeof name) == 0);
    return !strcmp(name, "renamed");
}

static void rename_by_prctl(int member) { CHECK(prctl(PR_SET_NAME, "renamed") == 0); }

static void name_by_prctl(void) { check_change(is_renamed, rename_by_prctl, 1); }

static void rename_by_handle(int member) { CHECK(pthread_setname_np(pthread_self(), "renamed") == 0); }

static void name_by_handle(void) { check_change(is_renamed, rename_by_handle, 1); }

static uid_t another_user(void) { return geteuid() ? geteuid() : 61001; }

/* glibc has every thread make the call, in a handler that finds its thread by the thread pointer. It does so even
   for a user who can only become itself. */
static uid_t new_user;

static void change_user(int member) { CHECK(setuid(new_user) == 0); }

static void check_user(int member) { CHECK(geteuid() == new_user); }

static void user(void) {
    new_user = another_user();
    once_as_guest(change_user);
    for (int run = 0; run < WARM_UP_RUNS; run++) run_team(check_user);
}

static long user_of_running_thread(void) { return raw_syscall(SYS_geteuid, 0, 0, 0); }

static void change_own_user(int member) { CHECK(syscall(SYS_setuid, changed_value) == 0); }

/* A file server acts for a client in this way. */
static void user_of_one_thread(void) { check_change(user_of_running_thread, change_own_user, another_user()); }

static int has_changed;

static void *change_group_often(void *unused) {
    for (int i = 0; i < 20; i++) CHECK(usleep(200) == 0 && setegid(getgid()) == 0);
    raise_flag(&has_changed);
    return NULL;
}

static void group_set_beside_regions(void) {
    warm_up();
    pthread_t changer = start_thread(change_group_often, NULL);
    while (!is_raised(&has_changed)) run_team(do_nothing);
    pthread_join(changer, NULL);
}

static useconds_t nap_us;

static void nap_as_caller(int member) {
    if (!member) usleep(nap_us);
}

/* The naps end at about the time when a watcher asks the kernel what the caller is doing. */
static void descriptors_stay_free(void) {
    warm_up();
    int lowest = dup(0);
    for (nap_us = 800; nap_us < 1200; nap_us += 10) {
        CHECK(close(lowest) == 0);
        run_empty_teams(20);
        run_team(nap_as_caller);
        for (int try = 0; try < 200; try++) CHECK(dup(0) == lowest && close(lowest) == 0);
        CHECK(dup(0) == lowest);
    }
}

MAIN(CASE(id_by_gettid), CASE(id_by_syscall), CASE(id_by_a_global_lookup), CASE(id_by_a_lookup_in_libc),
     CASE(cpu_clock), CASE(cpu_clock_counts_the_members_work), CASE(resource_usage), CASE(affinity),
     CASE(affinity_by_handle), CASE(affinity_set_from_outside), CASE(niceness), CASE(priority), CASE(policy),
     CASE(signal_mask), CASE(name_by_prctl), CASE(name_by_handle), CASE(user), CASE(user_of_one_thread),
     CASE(group_set_beside_regions), CASE(descriptors_stay_free))
