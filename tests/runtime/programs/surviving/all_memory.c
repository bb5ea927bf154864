/* Since gcc 13, a null address among a task's outputs means omp_all_memory: it conflicts with every dependence. */
#include "../check.h"

void GOMP_task(void (*)(void *), void *, void (*)(void *, void *), long, long, bool, unsigned, void **, int, void *);

#define HAS_DEPENDENCES 8

static int earlier, everything, has_begun, all_created, all_awaited;

static void depends_on_everything(void *unused) {
    CHECK(is_raised(&earlier));
    usleep(5000);
    raise_flag(&everything);
}

int main(void) {
#pragma omp parallel num_threads(3)
#pragma omp single
    {
/* Having no dependence, it holds up none of the others. */
#pragma omp task
        {
            raise_flag(&has_begun);
            await_flag(&all_awaited);
        }
        await_flag(&has_begun);
#pragma omp task depend(out : earlier)
        {
            await_flag(&all_created);
            usleep(5000);
            raise_flag(&earlier);
        }
        void *one_null_output[] = {(void *)1, (void *)1, NULL};
        GOMP_task(depends_on_everything, NULL, NULL, 0, 1, true, HAS_DEPENDENCES, one_null_output, 0, NULL);
#pragma omp task depend(in : everything)
        CHECK(is_raised(&everything));
        raise_flag(&all_created);
#pragma omp taskwait depend(in : all_awaited)
        CHECK(is_raised(&everything));
        raise_flag(&all_awaited);
    }
    puts("done");
}
