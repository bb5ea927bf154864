// A library with a std::thread of its own and a parallel region.
#include <omp.h>
#include <thread>
#include <unistd.h>

extern "C" void start_thread(int seconds) {
    std::thread([seconds] { sleep(seconds); }).detach();
}

extern "C" int team_size() {
    int size = 0;
#pragma omp parallel
#pragma omp master
    size = omp_get_num_threads();
    return size;
}
