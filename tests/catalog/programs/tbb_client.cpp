#include <atomic>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>

using tbb::global_control;

extern "C" int work() {
    std::atomic<int> total{0};
    tbb::parallel_for(0, 2000000, [&](int i) { total += i % 7; });
    return total;
}

extern "C" int size() { return global_control::active_value(global_control::max_allowed_parallelism); }

extern "C" int size_when_asking_for(int count) {
    global_control choice(global_control::max_allowed_parallelism, count);
    return size();
}
