int work(void) {
    int total = 0;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < 5000000; i++) total += i % 7;
    return total;
}
