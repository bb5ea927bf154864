// One section hands numbers to the other, so a team of one never ends.
#include <sched.h>

int pipeline(void) {
    _Atomic int waiting = 0;
    int sum = 0;
#pragma omp parallel sections
    {
#pragma omp section
        for (int number = 1; number <= 20; number++)
            for (waiting = number; waiting;) sched_yield();
#pragma omp section
        for (int taken = 0; taken < 20; taken++) {
            while (!waiting) sched_yield();
            sum += waiting;
            waiting = 0;
        }
    }
    return sum;
}
