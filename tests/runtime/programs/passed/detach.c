/* A detached task is complete only once its event is fulfilled. */
#include "../check.h"

int main(void) {
    int fulfilled = 0, token = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        omp_event_handle_t event;
#pragma omp task detach(event) depend(out : token)
        token = 1;
#pragma omp task depend(in : token)
        printf("token %d, fulfilled %d\n", token, is_raised(&fulfilled));
        usleep(5000);
        raise_flag(&fulfilled);
        omp_fulfill_event(event);
    }
}
