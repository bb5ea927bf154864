/* A detached task is complete only once its body has ended and its event is fulfilled. */
#include "../check.h"

static void fulfilled_by_its_creator(void) {
    int fulfilled = 0, token = 0;
    omp_event_handle_t event;
#pragma omp task detach(event) depend(out : token) shared(token)
    token = 1;
#pragma omp task depend(in : token) shared(token, fulfilled)
    CHECK(token == 1 && is_raised(&fulfilled));
    usleep(3000);
    raise_flag(&fulfilled);
    omp_fulfill_event(event);
#pragma omp taskwait
}

static void fulfilled_by_itself(bool deferred) {
    int ended = 0;
    omp_event_handle_t event;
#pragma omp task detach(event) shared(ended) if (deferred)
    {
        omp_fulfill_event(event);
        usleep(1000);
        ended = 1;
    }
#pragma omp taskwait
    CHECK(ended);
}

int main(void) {
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        fulfilled_by_its_creator();
        for (int deferred = 0; deferred < 2; deferred++) fulfilled_by_itself(deferred);
    }
    fulfilled_by_itself(true); /* outside a region the task is libgomp's */
    puts("done");
}
