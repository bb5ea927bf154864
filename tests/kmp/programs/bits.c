/* Prints what LLVM's runtime decides and a result's bits depend on. */
#include "../../runtime/programs/check.h"
#include <fenv.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
static volatile long zero;
static long owners[200];

static void print_owners(const char *title, long last) {
    printf("%s, last %ld:", title, last);
    for (int i = 0; i < LENGTH(owners); i++)
        if (owners[i]) printf(" %ld", owners[i]);
    puts("");
    memset(owners, 0, sizeof owners);
}

#define SHARE(type, ...)                                                                                               \
    for (int n = 1; n < 190; n += 1 + n) {                                                                             \
        type last = 0;                                                                                                 \
        PRAGMA(omp parallel for __VA_ARGS__ lastprivate(last))                                                         \
        for (type i = 3; i < (type)n + 3; i++) owners[last = i] = 1 + omp_get_thread_num();                            \
        print_owners(#type " up " #__VA_ARGS__, last);                                                                 \
        PRAGMA(omp parallel for __VA_ARGS__ lastprivate(last))                                                         \
        for (type i = n + 3; i > 3; i -= 3) owners[last = i] = 1 + omp_get_thread_num();                               \
        print_owners(#type " down " #__VA_ARGS__, last);                                                               \
    }
#define SHARES(...) SHARE(int, __VA_ARGS__) SHARE(unsigned, __VA_ARGS__) SHARE(long, __VA_ARGS__) SHARE(size_t, __VA_ARGS__)

#define CUTS(...)                                                                                                      \
    for (int n = 1; n < 190; n += 1 + n) {                                                                             \
        long seen = 0, last = 0;                                                                                       \
        PRAGMA(omp parallel) PRAGMA(omp single) PRAGMA(omp taskloop firstprivate(seen) lastprivate(last) __VA_ARGS__)  \
        for (long i = zero; i < n; i++) owners[last = i] = ++seen;                                                     \
        print_owners("taskloop " #__VA_ARGS__, last);                                                                  \
    }

/* Not associative, so the result spells out the order. */
#pragma omp declare reduction(mix : unsigned long : omp_out = omp_out * omp_out + 31 * omp_in) initializer(omp_priv = 1)

static void reduce(int size) {
    unsigned long loose = 1, waiting = 1;
    long sum = 0;
#pragma omp parallel num_threads(size) reduction(mix : loose)
    {
        loose = 7 + omp_get_thread_num();
#pragma omp for reduction(mix : waiting) reduction(+ : sum)
        for (int i = 0; i < size; i++) waiting = sum = 3 + i;
        CHECK(sum == size * (size + 5) / 2);
    }
    /* Smaller teams combine in the order of arrival. */
    if (size > 4) printf("%d members: %lx %lx\n", size, loose, waiting);
}

static void hand_over_rounding(int mode) {
    fesetround(mode);
#pragma omp parallel
    {
        owners[omp_get_thread_num()] = 1 + fegetround();
        fesetround(FE_TOWARDZERO);
    }
    print_owners("rounding", fegetround());
#pragma omp parallel if (zero)
    fesetround(FE_TOWARDZERO);
    printf("after a team of one: %d\n", fegetround());
}

/* A body takes one argument for each shared variable, and doubles in a call need an aligned stack. */
static void share_many(void) {
    double a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7;
#pragma omp parallel
#pragma omp single
    printf("%g %g %g %g %g\n", a, b, c, d, e);
#pragma omp parallel
#pragma omp masked filter(omp_get_num_threads() - 1)
    printf("%g %g %g %g %g %g\n", a, b, c, d, e, f);
#pragma omp parallel proc_bind(spread)
#pragma omp master
    printf("%g %g %g %g %g %g %g\n", a, b, c, d, e, f, g);
}

/* clang cuts an untied task into parts, each of which submits the next. */
static void run_untied(void) {
    int steps = 0;
#pragma omp parallel
#pragma omp single
#pragma omp task untied shared(steps)
    for (int i = 0; i < 3; i++) {
#pragma omp task shared(steps)
        count(&steps);
#pragma omp taskwait
        CHECK(steps == i + 1);
    }
    CHECK(steps == 3);
}

/* Only Intel's compiler asks for these schedules: 46 is guided and 47 the setting, each with the simd modifier. */
int __kmpc_global_thread_num(void *), __kmpc_dispatch_next_4(void *, int, int *, int *, int *, int *);
void __kmpc_dispatch_init_4(void *, int, int, int, int, int, int);

static void cut_for_vectors(int schedule, omp_sched_t setting, int chunk) {
    static const struct {
        int fields[4];
        const char *source;
    } location = {{0, 2}, ";file;function;0;0;;"};
    omp_set_schedule(setting, chunk);
#pragma omp parallel
    {
        int thread = __kmpc_global_thread_num((void *)&location), last, lower, upper, step;
        __kmpc_dispatch_init_4((void *)&location, thread, schedule, 0, 190, 1, 4);
        while (__kmpc_dispatch_next_4((void *)&location, thread, &last, &lower, &upper, &step))
            owners[lower] = upper - lower + 1;
    }
    print_owners("vectors", schedule);
}

int main(void) {
    cut_for_vectors(46, omp_sched_static, 0);
    for (int kind = omp_sched_static; kind <= omp_sched_auto; kind++)
        for (int chunk = 0; chunk < 3; chunk += 2) cut_for_vectors(47, kind, chunk);
    SHARES(schedule(static))
    SHARES(schedule(static, 4))
    SHARES(schedule(static) ordered)
    SHARES(schedule(static, 4) ordered)
    CUTS()
    CUTS(grainsize(4))
    CUTS(num_tasks(5))
    CUTS(num_tasks(5) if (zero))
    for (int size = 1; size < 20; size++) reduce(size);
    share_many();
    run_untied();
    hand_over_rounding(FE_UPWARD);
    hand_over_rounding(FE_TONEAREST);
}
