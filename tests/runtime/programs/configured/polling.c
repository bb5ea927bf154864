/* Prints in how many of 40 regions the worker began on the second CPU, after gathering with the caller on the first.
   Three threads keep the second busy, so that the kernel has no cause to part them. The first argument names the region
   as one of MKL's LAPACK or otherwise, and with another the worker narrows its own mask for good.

   The caller has both CPUs whenever a region begins, since the runtime remembers its mask for a while. */
#include "../check.h"

#include <sched.h>

static cpu_set_t both, first, second;
static const cpu_set_t *masks[2] = {&both, &both};
static int began_on[2], arrivals, finished;

static void use(const cpu_set_t *cpus) { CHECK(sched_setaffinity(0, sizeof *cpus, cpus) == 0); }

static void *keep_busy(void *unused) {
    use(&second);
    while (!is_raised(&finished)) continue;
    return unused;
}

/* What makes the runtime look at a region's name: it is long, and its members wait for their CPU. */
static void compete_for_one_cpu(void) {
    use(&first);
    int all_here = count(&arrivals) / 2 * 2 + 2;
    while (__atomic_load_n(&arrivals, __ATOMIC_RELAXED) < all_here) continue;
    for (double until = omp_get_wtime() + 0.03; omp_get_wtime() < until;) continue;
    use(masks[omp_get_thread_num()]);
}

__attribute__((noinline)) static void work(long competes, const char *region) {
    int id = omp_get_thread_num();
    began_on[id] = sched_getcpu();
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) || !CPU_EQUAL(&own, masks[id])) fail(region, __LINE__, "the same mask");
    if (competes) compete_for_one_cpu();
}

#ifdef __clang__
/* Older releases give every region the same name. */
void __kmpc_fork_call(void *location, int words, void (*body)(int *, int *, long), ...);
#define REGION(name)                                                                                                   \
    static void name##_body(int *gtid, int *id, long competes) { (void)gtid, (void)id, work(competes, #name); }        \
    static void name(long competes) { __kmpc_fork_call(NULL, 1, name##_body, competes); }
#else
/* The name is in the body so that the compiler cannot merge the two. */
#define REGION(name)                                                                                                   \
    __attribute__((noipa)) static void name(long competes) {                                                           \
        _Pragma("omp parallel") work(competes, #name);                                                                 \
    }
#endif
REGION(mkl_lapack_factorise)
REGION(other_factorise)

static void gather(void) {
#pragma omp parallel
    {
        use(&first);
#pragma omp barrier
        use(masks[omp_get_thread_num()]);
    }
}

int main(int argument_count, char **arguments) {
    void (*region)(long) = strcmp(arguments[1], "mkl") == 0 ? mkl_lapack_factorise : other_factorise;
    CHECK(sched_getaffinity(0, sizeof both, &both) == 0 && CPU_COUNT(&both) == 2);
    for (int cpu = 0; !CPU_COUNT(&second); cpu++)
        if (CPU_ISSET(cpu, &both)) CPU_SET(cpu, CPU_COUNT(&first) ? &second : &first);
    omp_set_num_threads(2);
    for (int i = 0; i < 4; i++) region(true);

    pthread_t neighbours[3];
    for (int i = 0; i < LENGTH(neighbours); i++) neighbours[i] = start_thread(keep_busy, NULL);
    if (argument_count > 2) masks[1] = &first;
    int apart = 0;
    for (int i = 0; i < 40; i++) {
        gather();
        region(false);
        apart += CPU_ISSET(began_on[0], &first) && CPU_ISSET(began_on[1], &second);
    }
    raise_flag(&finished);
    for (int i = 0; i < LENGTH(neighbours); i++) pthread_join(neighbours[i], NULL);
    printf("%d\n", apart);
}
