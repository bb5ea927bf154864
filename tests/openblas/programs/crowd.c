// crowd LIBRARY THREADS CALLS FORKS KINDS [RUNTIME]: one thread for each letter of KINDS makes calls whose results are
// exact, until there have been so many calls and forks. Each child makes every kind of call. Prints how many results
// were wrong. With RUNTIME, the library is cured as unspin.enable() does it, once the threads are busy.
#define _GNU_SOURCE
#include "any_build.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// A product of this width takes several rounds of jobs. The integers serve as 32-bit ones too.
static const int64_t wide = 150000, depth = 8, side = 160, one = 1;
static const double unit[] = {1, 0}, nothing[] = {0, 0};
static const char *kinds;
static atomic_long calls, wrong, under_way, meetings; // the last two are of products
static atomic_bool is_counting, is_over, fork_wants_lock;
static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;

static void fill(double *values, int64_t count, double value) {
    while (count--) values[count] = value;
}

static int are_all(const double *values, int64_t count, double value) {
    while (count--)
        if (values[count] != value) return 0;
    return 1;
}

static int product(const char *form, int64_t width, double value, double *b, double *c) {
    double a[8 * 8];
    fill(a, depth * depth, 1);
    fill(b, depth * width, value);
    routine *dgemm = find("dgemm_");
    meetings += under_way++ > 0;
    dgemm(form, form + 1, &depth, &width, &depth, unit, a, &depth, b, form[1] == 'N' ? &depth : &width, nothing, c,
          &depth);
    under_way--;
    return are_all(c, depth * width, depth * value);
}

static double own_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void work(void *seconds) {
    for (double end = own_seconds() + *(double *)seconds; own_seconds() < end;) continue;
}

// The worker's first job outlasts a cure, and is still at work when the fork comes. Only by that does the call show.
static void keep_busy(void *is_workers) {
    static atomic_int started;
    if (!*(int *)is_workers || started++) return;
    for (calls++; !is_counting;) continue;
    work(&(double){0.5});
}

static int is_right(char kind, double value, double *b, double *c) {
    int64_t pivots[160], info = 0;
    switch (kind) {
    case 'n': // wide products, whose drivers have a lock each
        return product("NN", wide, value, b, c);
    case 't':
        return product("TN", wide, value, b, c);
    case 'u':
        return product("NT", wide, value, b, c);
    case 's': // a product for one thread
        return product("TT", 8, value, b, c);
    case 'm': // a product under a lock that the program takes for a fork, and which is not fair
        while (fork_wants_lock) usleep(100);
        pthread_mutex_lock(&own_lock);
        int result = product("TT", wide / 3, value, b, c);
        pthread_mutex_unlock(&own_lock);
        return result;
    case 'j':
        find("gotoblas_pthread")(2, keep_busy, (int[]){0, 1}, sizeof(int));
        return 1;
    case 'w': // the caller works for 100 ms, and its worker for 50 ms
        find("gotoblas_pthread")(2, work, (double[]){0.1, 0.05}, sizeof(double));
        return 1;
    case 'v':
        fill(b, wide, value);
        find("dgemv_")("N", &(int64_t){wide / side}, &side, unit, b, &(int64_t){wide / side}, b, &one, nothing, c,
                       &one);
        return are_all(c, wide / side, side * value * value);
    case 'l': // LU of a triangle, which stays as it is
        for (int i = 0; i < side * side; i++) b[i] = c[i] = i % side <= i / side ? value : 0;
        find("dgetrf_")(&side, &side, b, &side, pivots, &info);
        return !info && !memcmp(b, c, side * side * sizeof *b);
    default: // a solve with one unknown, which only takes a buffer and gives it back
        *b = *c = value;
        find("dtrsv_")("U", "N", "N", &one, b, &one, c, &one);
        return *c == 1;
    }
}

static double *new_matrix(void) { return malloc(depth * wide * sizeof(double)); }

static void *call_often(void *number) {
    double *b = new_matrix(), *c = new_matrix();
    for (; !is_over; calls++) {
        int counts = is_counting;
        wrong += !is_right(kinds[(long)number], (long)number + 1, b, c) && counts;
    }
    free(b), free(c);
    return NULL;
}

static void call_in_child(void) {
    int status;
    if (fork() == 0) {
        alarm(100);
        double *b = new_matrix(), *c = new_matrix();
        for (const char *kind = kinds; *kind; kind++)
            if (!is_right(*kind, 9, b, c)) _exit(1);
        _exit(0);
    }
    if (wait(&status) < 0 || status) exit(4);
}

static void lock(void) {
    fork_wants_lock = 1;
    pthread_mutex_lock(&own_lock);
    fork_wants_lock = 0;
}

static void unlock(void) { pthread_mutex_unlock(&own_lock); }

static void cure(const char *runtime, const char *path) {
    char refusals[512];
    long (*cure_one)(const char *, char *, size_t) = dlsym(dlopen(runtime, RTLD_NOW | RTLD_GLOBAL), "unspin_cure_copy");
    cure_one(path, refusals, sizeof refusals);
    if (strchr(refusals, '\n')) puts(refusals), exit(5);
}

int main(int count, char **arguments) {
    library = dlopen(arguments[1], RTLD_NOW);
    set_threads(atoi(arguments[2]));
    kinds = arguments[5];
    pthread_atfork(lock, unlock, unlock);
    pthread_t threads[16];
    for (long i = 0; kinds[i]; i++) pthread_create(&threads[i], NULL, call_often, (void *)i);
    if (count > 6) {
        while (!calls) usleep(1000);
        cure(arguments[6], arguments[1]);
    }
    is_counting = 1;
    calls = meetings = 0;
    for (int forks = atoi(arguments[4]); forks--; usleep(1000)) call_in_child();
    // A caller from before the guards that was too slow to see its job end waits until the pool starts again.
    if (*kinds == 'j') is_right('j', 0, NULL, NULL);
    // Where several threads make wide products, only those count that began beside another.
    while ((strspn(kinds, "ntu") > 1 ? meetings : calls) < atoi(arguments[3])) usleep(1000);
    is_over = 1;
    for (long i = 0; kinds[i]; i++) pthread_join(threads[i], NULL);
    printf("%ld\n", (long)wrong);
}
