// C++ objects in clauses are copied and destroyed in pairs, and exceptions unwind within a member.
#include "../check.h"
#include <atomic>
#include <exception>
#include <numeric>
#include <stdexcept>
#include <vector>

static std::atomic<int> alive;

struct Tracked {
    std::vector<int> values{1, 2, 3};
    Tracked() { alive++; }
    Tracked(const Tracked &other) : values(other.values) { alive++; }
    Tracked &operator=(const Tracked &) = default;
    ~Tracked() { alive--; }
};

static void copies_in_clauses() {
    Tracked original;
    std::atomic<int> sum{0};
#pragma omp parallel firstprivate(original)
    {
#pragma omp single copyprivate(original)
        original.values.push_back(4);
        CHECK(original.values.size() == 4);
#pragma omp single
        {
            for (int i = 0; i < 200; i++) {
                original.values[0] = i;
#pragma omp task firstprivate(original) if (i % 5)
                sum += original.values[0];
            }
#pragma omp taskloop firstprivate(original) num_tasks(6)
            for (int i = 0; i < 30; i++) sum += original.values[3];
#pragma omp taskloop firstprivate(original) num_tasks(3) if (0)
            for (int i = 0; i < 30; i++) sum += original.values[2];
        }
    }
    printf("sum %d, alive %d\n", sum.load(), alive.load());
}

#pragma omp declare reduction(append : std::vector <int> : omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))

static void iterators_and_reductions() {
    std::vector<int> numbers(100), odd;
    std::iota(numbers.begin(), numbers.end(), 0);
#pragma omp parallel for schedule(guided) reduction(append : odd)
    for (int number : numbers)
        if (number % 2) odd.push_back(number);
    printf("%zu odd numbers add up to %d\n", odd.size(), std::accumulate(odd.begin(), odd.end(), 0));
}

// PyTorch and XGBoost carry an exception out of a region this way.
static void exception_reaches_the_caller() {
    std::exception_ptr caught;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 20; i++) {
        try {
            if (i == 13) throw std::runtime_error("thirteen");
        } catch (...) {
            caught = std::current_exception();
        }
    }
    try {
        std::rethrow_exception(caught);
    } catch (const std::exception &error) {
        puts(error.what());
    }
}

// Libraries run regions before main and after it.
static struct Static {
    Static() { check_team_of(3); }
    ~Static() { check_team_of(4); }
} instance;

int main() {
    copies_in_clauses();
    iterators_and_reductions();
    exception_reaches_the_caller();
}
