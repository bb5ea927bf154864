/* Dependences order sibling tasks. */
#include "../check.h"

#define SIDE 14

static void wavefront(void) {
    unsigned grid[SIDE][SIDE] = {{0, 1}};
    for (int i = 1; i < SIDE; i++)
        for (int j = 1; j < SIDE; j++) {
#pragma omp task shared(grid) depend(in : grid[i - 1][j], grid[i][j - 1]) depend(out : grid[i][j]) if ((i + j) % 9)
            grid[i][j] = 3 * grid[i - 1][j] + grid[i][j - 1] + i;
        }
#pragma omp taskwait depend(in : grid[SIDE - 1][SIDE - 1])
    printf("wavefront %u\n", grid[SIDE - 1][SIDE - 1]);
#pragma omp taskwait
}

static void writers_wait_for_readers(void) {
    int value = 0, readers = 0;
    for (int round = 0; round < 100; round++) {
        for (int reader = 0; reader < 3; reader++) {
#pragma omp task shared(value, readers) depend(in : value)
            CHECK(value == round && count(&readers) / 3 == round);
        }
        /* One address twice in a task must not make it wait for itself. */
#pragma omp task shared(value) depend(in : value) depend(inout : value)
        value++;
    }
#pragma omp taskwait
    printf("%d readers of %d values\n", readers, value);
}

static void mutually_exclusive_set(void) {
    int sum = 0;
#pragma omp task shared(sum) depend(out : sum)
    sum = 1000;
    for (int i = 0; i < 30; i++) {
#pragma omp task shared(sum) depend(mutexinoutset : sum)
        {
            int seen = sum;
            usleep(20);
            sum = seen + i;
        }
    }
#pragma omp task shared(sum) depend(in : sum)
    printf("exclusive sum %d\n", sum);
#pragma omp taskwait
}

static void objects_and_iterators(int length) {
    int parts[8] = {0}, total = 0;
    omp_depend_t reads_total, writes_total;
#pragma omp depobj(reads_total) depend(in : total)
#pragma omp depobj(writes_total) depend(inout : total)
    for (int i = 0; i < length; i++) {
#pragma omp task shared(parts) depend(out : parts[i])
        parts[i] = usleep(50) + i * i;
    }
#pragma omp task shared(parts, total) depend(iterator(k = 0 : length), in : parts[k]) depend(depobj : writes_total)
    for (int i = 0; i < length; i++) total += parts[i];
#pragma omp task shared(total) depend(depobj : reads_total)
    printf("total %d\n", total);
#pragma omp taskwait
#pragma omp depobj(reads_total) destroy
#pragma omp depobj(writes_total) destroy
}

static void all(void) {
    wavefront();
    writers_wait_for_readers();
    mutually_exclusive_set();
    objects_and_iterators(8);
    objects_and_iterators(0);
}

int main(void) {
    all();
    /* LLVM 14 can crash when one thread ends another's wait for dependences. The team's size changes no output. */
#pragma omp parallel if (!getenv("ON_STOCK"))
#pragma omp single
    all();
}
