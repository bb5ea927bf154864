/* Since gcc 13, a null address among a task's outputs means omp_all_memory: it conflicts with every dependence. */
#include "../check.h"

void GOMP_task(void (*)(void *), void *, void (*)(void *, void *), long, long, bool, unsigned, void **, int, void *);

#define HAS_DEPENDENCES 8

static int earlier, everything;

static void depends_on_everything(void *unused) {
    CHECK(is_raised(&earlier));
    usleep(5000);
    raise_flag(&everything);
}

int main(void) {
#pragma omp parallel num_threads(3)
#pragma omp single
    {
#pragma omp task depend(out : earlier)
        {
            usleep(5000);
            raise_flag(&earlier);
        }
        void *one_null_output[] = {(void *)1, (void *)1, NULL};
        GOMP_task(depends_on_everything, NULL, NULL, 0, 1, true, HAS_DEPENDENCES, one_null_output, 0, NULL);
#pragma omp task depend(in : everything)
        CHECK(is_raised(&everything));
    }
    puts("done");
}
