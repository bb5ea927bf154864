// awkward_fork LIBRARY MISHAP: forks once, and multiplies in both processes. Meanwhile another thread
//   lock: begins a call while it holds a lock that a fork handler older than OpenBLAS's is waiting for
//   jump: has left a call by longjmp, as an interpreter does at an interrupt
//   exit: has ended inside a call, as a cancelled one does
#include "any_build.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIDE = 200 };

static const char *mishap;
static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t may_fork, is_forking;
static jmp_buf outside;

static void multiply(void) {
    static double a[SIDE * SIDE], c[SIDE * SIDE];
    const int side = SIDE;
    for (int i = 0; i < SIDE * SIDE; i++) a[i] = 1;
    find("dgemm_")("N", "N", &side, &side, &side, a, a, &side, a, &side, &(double){0}, c, &side);
    for (int i = 0; i < SIDE * SIDE; i++)
        if (c[i] != SIDE) exit(3);
}

static void lock(void) {
    sem_post(&is_forking);
    pthread_mutex_lock(&own_lock);
}

static void unlock(void) { pthread_mutex_unlock(&own_lock); }

static void leave(void *unused) {
    if (strcmp(mishap, "jump") == 0) longjmp(outside, 1);
    sem_post(&may_fork);
    pthread_exit(NULL);
}

static void *misbehave(void *unused) {
    if (strcmp(mishap, "lock") == 0) {
        pthread_mutex_lock(&own_lock);
        sem_post(&may_fork);
        sem_wait(&is_forking);
        for (int i = 0; i < 100; i++) multiply();
        unlock();
    } else if (!setjmp(outside)) {
        find("gotoblas_pthread")(1, leave, &outside, 0);
    } else {
        sem_post(&may_fork);
        sem_wait(&is_forking);
    }
    return NULL;
}

int main(int count, char **arguments) {
    alarm(90); // less than a second for each call beside the fork
    mishap = arguments[2];
    sem_init(&may_fork, 0, 0), sem_init(&is_forking, 0, 0);
    pthread_atfork(lock, unlock, unlock);
    library = dlopen(arguments[1], RTLD_NOW);
    set_threads(2);
    pthread_t other;
    pthread_create(&other, NULL, misbehave, NULL);
    sem_wait(&may_fork);
    pid_t child = fork();
    if (!child) alarm(90);
    multiply();
    if (!child) _exit(0);
    int status;
    pthread_join(other, NULL);
    puts(wait(&status) == child && !status ? "right" : "the child failed");
}
