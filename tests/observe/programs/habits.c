// One threading habit, good or bad, for each first argument. The second is a number whose meaning depends on it.
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile int sink;
static volatile sig_atomic_t is_enough;
static pthread_barrier_t together;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void burn(double amount) {
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + amount; seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 1000; i++) sink = i;
}

// Wants a CPU for this long. A pause of the whole machine counts for little, since no sample shows it as work.
static void stay_busy(double amount) {
    for (double before = seconds(CLOCK_MONOTONIC), now; amount > 0 && !is_enough; before = now) {
        now = seconds(CLOCK_MONOTONIC);
        amount -= now - before < 0.05 ? now - before : 0.05;
    }
}

static void note_enough(int number) { is_enough = number; }

static double seconds_of_others(void) { return seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID); }

// Three regions, each followed by a pause that lasts until the workers have used a third of this CPU time.
static void pause_between(void (*region)(int), double amount) {
    for (int part = 1; part <= 3; part++)
        for (region(2); seconds_of_others() < amount * part / 3;) usleep(100000);
}

static void ready(void) {
    printf("%d\n", getpid());
    fflush(stdout);
}

void empty_team(int threads) {
#pragma omp parallel num_threads(threads)
    sink = 1;
}

void busy_team(double amount) {
#pragma omp parallel
    stay_busy(amount);
}

static void *nothing(void *unused) { return unused; }

static void *wait_for_all(void *unused) {
    pthread_barrier_wait(&together);
    return unused;
}

static void *call_in_turn(void *unused) {
    pthread_mutex_lock(&turn);
    empty_team(omp_get_max_threads());
    pthread_mutex_unlock(&turn);
    return wait_for_all(unused);
}

static void run_together(int count, void *(*routine)(void *)) {
    pthread_t threads[count];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    pthread_barrier_init(&together, NULL, count);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, routine, NULL)) exit(3);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void narrow_to_one_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void fork_after_team(const char *then) {
    empty_team(2);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ready();
        if (strcmp(then, "exec") == 0) execl("/proc/self/exe", "habits", "regions", "3", NULL);
        empty_team(strcmp(then, "serial") == 0 ? 1 : 2);
        _exit(0);
    }
    wait(NULL);
}

// One after another. The one whose number is `gate` takes that name, and holds up the rest until it is killed.
static void run_children(int count, int gate) {
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            empty_team(1);
            if (i == gate) prctl(PR_SET_NAME, "gate"), pause();
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int count, char **words) {
    const char *word = count > 2 ? words[2] : "";
    double number = atof(word);
#define HABIT(name) else if (strcmp(words[1], name) == 0)
    if (count < 2) return 2;
    HABIT("busy") signal(SIGUSR1, note_enough), ready(), busy_team(number);
    HABIT("work") {
#pragma omp parallel num_threads(2)
        burn(number);
    }
    HABIT("uneven") for (int i = 0; i < number; i++) {
#pragma omp parallel
        burn(omp_get_thread_num() ? 0 : 0.005);
    }
    HABIT("alone") while (seconds(CLOCK_PROCESS_CPUTIME_ID) < number) busy_team(0.05);
    HABIT("regions") for (long i = 0; i < number; i++) empty_team(2);
    HABIT("serial") for (long i = 0; i < number; i++) empty_team(1);
    HABIT("team") empty_team(number);
    HABIT("counts") for (int i = 2; i <= 3; i++) omp_set_num_threads(i), busy_team(0);
    HABIT("churn") {
        ready();
        for (long i = 0; i < number; i++) empty_team(i % 2 ? 2 : 5);
    }
    HABIT("tiny") for (int i = 0; i < number; i++) empty_team(2), burn(0.0002);
    HABIT("sparse") pause_between(empty_team, number);
    HABIT("fork") fork_after_team(word);
    HABIT("callers") run_together(number, call_in_turn);
    HABIT("crowd") run_together(number, wait_for_all);
    HABIT("threads") for (int i = 0; i < number; i++) run_together(1, nothing);
    HABIT("children") run_children(number, -1);
    HABIT("gated") run_children(number, number / 2);
    HABIT("narrow") narrow_to_one_cpu(), busy_team(number);
    HABIT("parent") empty_team(2), sink = system("exec sleep 100");
    HABIT("late") setenv("OMP_NUM_THREADS", "1", 1), busy_team(number);
    HABIT("crash") empty_team(2), raise(number);
    HABIT("sleep") empty_team(2), ready(), sleep(number);
    HABIT("private") prctl(PR_SET_DUMPABLE, 0), ready(), sleep(number);
    else return 2;
}
