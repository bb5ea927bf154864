/* Prints in how many of 40 regions two members that had gathered on one CPU began on different ones. Three threads
   keep the other CPU busy, so that the kernel has no cause to part them. The first argument names the region as one
   of MKL's LAPACK or otherwise, and with a second the members narrow their own masks for good. */
#include "../check.h"

#include <sched.h>

static cpu_set_t both, first, second;
static int began_on[2], finished;
static double seconds_of_work;

static void use(const cpu_set_t *cpus) { CHECK(sched_setaffinity(0, sizeof *cpus, cpus) == 0); }

static void *keep_busy(void *unused) {
    use(&second);
    while (!is_raised(&finished)) continue;
    return unused;
}

__attribute__((noinline)) static void work(const cpu_set_t *expected, const char *region) {
    began_on[omp_get_thread_num()] = sched_getcpu();
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) || !CPU_EQUAL(&own, expected)) fail(region, __LINE__, "the same mask");
    for (double until = omp_get_wtime() + seconds_of_work * omp_get_thread_num(); omp_get_wtime() < until;) continue;
}

#ifdef __clang__
/* Older releases give every region the same name. */
void __kmpc_fork_call(void *location, int words, void (*body)(int *, int *, const cpu_set_t *), ...);
#define REGION(name)                                                                                                   \
    static void name##_body(int *gtid, int *id, const cpu_set_t *mask) { (void)gtid, (void)id, work(mask, #name); }    \
    static void name(const cpu_set_t *mask) { __kmpc_fork_call(NULL, 1, name##_body, mask); }
#else
/* The name is in the body so that the compiler cannot merge the two. */
#define REGION(name)                                                                                                   \
    __attribute__((noipa)) static void name(const cpu_set_t *mask) {                                                   \
        _Pragma("omp parallel") work(mask, #name);                                                                     \
    }
#endif
REGION(mkl_lapack_factorise)
REGION(other_factorise)

static void gather(const cpu_set_t *mask) {
#pragma omp parallel
    {
        use(&first);
#pragma omp barrier
        use(mask);
    }
}

int main(int argument_count, char **arguments) {
    void (*region)(const cpu_set_t *) = strcmp(arguments[1], "mkl") == 0 ? mkl_lapack_factorise : other_factorise;
    const cpu_set_t *mask = argument_count > 2 ? &first : &both;
    CHECK(sched_getaffinity(0, sizeof both, &both) == 0 && CPU_COUNT(&both) == 2);
    for (int cpu = 0; !CPU_COUNT(&second); cpu++)
        if (CPU_ISSET(cpu, &both)) CPU_SET(cpu, CPU_COUNT(&first) ? &second : &first);
    omp_set_num_threads(2);

    gather(&first);
    seconds_of_work = 0.03;
    for (int i = 0; i < 4; i++) region(&first);

    pthread_t neighbours[3];
    for (int i = 0; i < LENGTH(neighbours); i++) neighbours[i] = start_thread(keep_busy, NULL);
    seconds_of_work = 0;
    gather(mask);
    usleep(100 * 1000); /* for the runtime to forget that they could not part */
    int apart = 0;
    for (int i = 0; i < 40; i++) {
        gather(mask);
        region(mask);
        apart += began_on[0] != began_on[1];
    }
    raise_flag(&finished);
    for (int i = 0; i < LENGTH(neighbours); i++) pthread_join(neighbours[i], NULL);
    printf("%d\n", apart);
}
