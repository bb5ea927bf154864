/* Reductions that tasks take part in. */
#include "../check.h"

unsigned long long twenty = 20, zero; /* variables, or gcc would use the signed entry points */
static long shared_sum;

static void add_in_task(long amount) {
#pragma omp task in_reduction(+ : shared_sum)
    shared_sum += amount;
}

static void expect(long sum) {
#pragma omp single
    {
        CHECK(shared_sum == sum);
        shared_sum = 0;
    }
}

static void in_work_sharing(void) {
    static int turn;
#pragma omp for reduction(task, + : shared_sum)
    for (int i = 0; i < 20; i++) add_in_task(i);
    expect(190);
#pragma omp for reduction(task, + : shared_sum) schedule(nonmonotonic : runtime)
    for (unsigned long long i = 0; i < twenty; i++) add_in_task(2 * i);
    expect(380);
#pragma omp for reduction(task, + : shared_sum) schedule(guided) ordered
    for (int i = 0; i < 20; i++) {
        add_in_task(1);
#pragma omp ordered
        CHECK(turn++ % 20 == i);
    }
#pragma omp for reduction(task, + : shared_sum) schedule(static, 3) ordered
    for (unsigned long long i = 0; i < twenty; i++) {
        add_in_task(2);
#pragma omp ordered
        CHECK(turn++ % 20 == (int)i);
    }
    expect(60);
#pragma omp sections reduction(task, + : shared_sum)
    {
        add_in_task(3);
#pragma omp section
        shared_sum += 4;
    }
    expect(7);
#pragma omp scope reduction(task, + : shared_sum)
    add_in_task(5);
    expect(5 * omp_get_num_threads());
}

/* This reduction's initializer needs the original variable, not only a copy. */
struct tagged {
    long sum, tag;
} __attribute__((aligned(256)));

static void start_like(struct tagged *copy, const struct tagged *original) {
    CHECK(original->tag == 77 && (size_t)copy % 256 == 0);
    *copy = (struct tagged){0, 0};
}

#pragma omp declare reduction(add                                                                                      \
                              : struct tagged                                                                          \
                              : omp_out.sum += omp_in.sum) initializer(start_like(&omp_priv, &omp_orig))

static void in_task_groups(void) {
    long outer = 0, parts[4] = {0};
    struct tagged tagged = {0, 77};
#pragma omp taskgroup task_reduction(+ : outer, parts [1:2]) task_reduction(add : tagged)
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : outer, parts [1:2]) in_reduction(add : tagged)
        {
            long inner = 0;
            parts[1 + i % 2] += i;
#pragma omp taskgroup task_reduction(+ : inner)
#pragma omp task in_reduction(+ : outer, inner) in_reduction(add : tagged)
            outer += i, inner += 2, tagged.sum++;
            CHECK(inner == 2);
        }
    }
    CHECK(outer == 45 && parts[1] == 20 && parts[2] == 25 && tagged.sum == 10);
}

static void in_taskloops(void) {
    long sum = 0;
#pragma omp taskloop reduction(+ : sum) grainsize(3)
    for (int i = 0; i < 100; i++) sum += i;
#pragma omp taskloop reduction(+ : sum)
    for (unsigned long long i = 0; i < zero; i++) sum += 1000;
#pragma omp taskgroup task_reduction(+ : sum)
#pragma omp taskloop in_reduction(+ : sum) nogroup
    for (unsigned long long i = 0; i < twenty; i++) sum++;
    CHECK(sum == 4970);
}

int main(void) {
    long in_region = 0;
    float rounded = 0; /* each member adds to its own copy, and the copies are combined in order */
#pragma omp parallel reduction(task, + : in_region, rounded)
    {
        rounded += 1.0f / (omp_get_thread_num() + 3);
#pragma omp task in_reduction(+ : in_region)
        in_region += 5;
    }
    CHECK(in_region == 5 * omp_get_max_threads());
#pragma omp parallel
    {
        in_work_sharing();
#pragma omp single nowait
        in_task_groups();
#pragma omp single nowait
        in_taskloops();
    }
    /* Outside a region these are libgomp's. */
    in_task_groups();
    in_taskloops();
    printf("%ld %a\n", in_region, rounded);
}
