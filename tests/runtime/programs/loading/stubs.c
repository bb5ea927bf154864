/* Built without OpenMP, as libraries are that bring serial stand-ins for its functions. */
int omp_get_thread_num(void) { return 0; }

int omp_get_num_threads(void) { return 1; }

void share_work(int *sum) {
    for (int i = omp_get_thread_num(); i < 100; i += omp_get_num_threads()) __atomic_fetch_add(sum, i, __ATOMIC_RELAXED);
}
