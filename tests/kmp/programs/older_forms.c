/* Calls that today's clang does not make, written out by hand: task reductions from before OpenMP 5. */
#include "../../runtime/programs/check.h"

struct variable {
    void *shared;
    size_t size;
    void (*initialise)(long *), (*destroy)(long *), (*combine)(long *, long *);
    unsigned flags;
};

int __kmpc_global_thread_num(void *);
void *__kmpc_task_reduction_init(int, int, struct variable *);
void *__kmpc_task_reduction_modifier_init(void *, int, int, int, struct variable *);
void __kmpc_task_reduction_modifier_fini(void *, int, int);
long *__kmpc_task_reduction_get_th_data(int, void *, long *);

#define THREAD __kmpc_global_thread_num(NULL)

static long product = 1;

static void set_to_one(long *copy) { *copy = 1; }
static void multiply(long *into, long *copy) { *into *= *copy; }

static void double_in_tasks(void *group) {
    for (int i = 0; i < 5; i++) {
#pragma omp task
        *__kmpc_task_reduction_get_th_data(THREAD, group, &product) *= 2;
    }
}

int main(void) {
    struct variable variable = {&product, sizeof product, set_to_one, NULL, multiply, 0};
#pragma omp parallel num_threads(3)
    {
#pragma omp single
#pragma omp taskgroup
        double_in_tasks(__kmpc_task_reduction_init(THREAD, 1, &variable));

        double_in_tasks(__kmpc_task_reduction_modifier_init(NULL, THREAD, 0, 1, &variable));
        __kmpc_task_reduction_modifier_fini(NULL, THREAD, 0);
    }
    CHECK(product == 1 << 20);
    puts("done");
}
