#include <atomic>
#include <future>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>
#include <unistd.h>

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

// The caller does not run the task, so another thread has to.
extern "C" int answer_from_task() {
    tbb::task_group group;
    std::promise<int> answer;
    group.run([&] { answer.set_value(42); });
    int value = answer.get_future().get();
    group.wait();
    return value;
}

// `count` if that many tasks ran at once, or else 0. Each waits up to 10 seconds for the others.
extern "C" int gather_in_arena(int count) {
    std::atomic<int> present{0}, most{0};
    auto wait_for_all = [&](int) {
        int seen = ++present;
        if (seen == count) most = seen;
        for (int turn = 0; turn < 10000 && most < count; turn++) usleep(1000);
        present--;
    };
    tbb::task_arena(count).execute([&] { tbb::parallel_for(0, count, wait_for_all, tbb::simple_partitioner()); });
    return most;
}
