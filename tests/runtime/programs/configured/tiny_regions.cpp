// Regions named as PyTorch's parallel_for names them, whose members the caller may run itself. The argument says what
// happens once the runtime has learned that they are tiny. Prints whether any member left its own thread after that.
#include "../check.h"
#include <cfenv>
#include <functional>
#include <sched.h>
#include <string>

using Chunk = std::function<void(int)>;
static const int SIZE = 4;

namespace at::internal {
void set_thread_num(int) {}

__attribute__((noinline)) void invoke_parallel(const Chunk &chunk) {
#pragma omp parallel num_threads(SIZE)
    chunk(omp_get_thread_num());
}
} // namespace at::internal

// Such as oneDNN's and MKL's, in the same file.
__attribute__((noinline)) static void unidentified(const Chunk &chunk) {
#pragma omp parallel num_threads(SIZE) if (chunk)
    chunk(omp_get_thread_num());
}

static bool some_member_moves(void (*region)(const Chunk &), int rounds) {
    pthread_t caller = pthread_self();
    int moved = 0;
    for (int round = 0; round < rounds; round++) {
        int runs[SIZE] = {0};
        region([&](int member) {
            CHECK(omp_get_num_threads() == SIZE && omp_in_parallel() && omp_get_max_threads() != 77);
            omp_set_num_threads(77);
            runs[member]++;
            if (pthread_equal(pthread_self(), caller) != (member == 0)) count(&moved);
            if (round % 100 == 0) check_team_of(1);
        });
        for (int times : runs) CHECK(times == 1);
    }
    return moved;
}

// Each member in turn waits for the last one, by a means that no runtime can see.
static void wait_for_a_later_member() {
    for (int waiter = 0; waiter < SIZE - 1; waiter++) {
        int last_has_run = 0;
        while (!some_member_moves(at::internal::invoke_parallel, 1)) continue;
        usleep(waiter * 5000); // long enough for the runtime's watch to lapse
        at::internal::invoke_parallel([&](int member) {
            if (member == SIZE - 1) raise_flag(&last_has_run);
            while (member == waiter && !is_raised(&last_has_run)) sched_yield();
        });
    }
}

int main(int argc, char **argv) {
    std::string what = argc > 1 ? argv[1] : "waits";
    auto region = what == "unidentified" ? unidentified : at::internal::invoke_parallel;
    some_member_moves(region, 300);
    if (what == "waits") wait_for_a_later_member();
    if (what == "caller-rounds-up") fesetround(FE_UPWARD);
    if (what == "worker-rounds-up")
        unidentified([](int member) { fesetround(member == 2 ? FE_UPWARD : FE_TONEAREST); });
    puts(some_member_moves(region, 1000) ? "moved" : "kept");
}
