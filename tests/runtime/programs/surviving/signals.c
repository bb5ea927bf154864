/* Signals interrupt every kind of wait, and reach the threads that they would reach on libgomp. */
#include "../check.h"
#include <errno.h>
#include <signal.h>

#define SIZE 3

static pthread_t members[SIZE];
static int handled, stop;

static void handle(int number) { count(&handled); }

static void *pester(void *unused) {
    for (int i = 0; !is_raised(&stop); i++) {
        pthread_kill(members[i % SIZE], SIGUSR1);
        usleep(50);
    }
    return NULL;
}

static void waits_survive_interruption(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL); /* no SA_RESTART */
#pragma omp parallel num_threads(SIZE)
    members[omp_get_thread_num()] = pthread_self();
    pthread_t thread = start_thread(pester, NULL);
    for (int round = 0; round < 100 || __atomic_load_n(&handled, __ATOMIC_RELAXED) < 300; round++) {
        int inside = 0, order = 0;
        check_team_of(SIZE);
#pragma omp parallel for ordered schedule(static, 1) num_threads(SIZE)
        for (int i = 0; i < SIZE; i++) {
#pragma omp critical
            {
                CHECK(++inside == 1);
                usleep(300);
                inside--;
            }
#pragma omp ordered
            CHECK(order++ == i);
        }
    }
    raise_flag(&stop);
    pthread_join(thread, NULL);
}

/* Servers block a signal before they start threads, and collect it with sigwait. No thread of ours may take it. */
static void workers_inherit_the_mask(sigset_t *blocked) {
#pragma omp parallel num_threads(SIZE)
    {
        sigset_t mask;
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        CHECK(sigismember(&mask, SIGTERM) && !sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGSEGV));
    }
    int number;
    kill(getpid(), SIGTERM);
    CHECK(sigwait(blocked, &number) == 0 && number == SIGTERM);
}

int main(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    waits_survive_interruption();
    workers_inherit_the_mask(&blocked);
    puts("done");
}
