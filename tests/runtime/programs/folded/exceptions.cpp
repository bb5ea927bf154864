/* Each member has its own exceptions in flight, and its own thread-local objects. */
#include "../folding.h"
#include <exception>
#include <string>
#include <vector>

struct waits_while_unwinding {
    int in_flight;
    ~waits_while_unwinding() {
        barrier();
        CHECK(std::uncaught_exceptions() == in_flight);
    }
};

static void unwind_across_a_barrier(int member) {
    try {
        waits_while_unwinding guard{member % 2};
        if (member % 2) throw member;
    } catch (int thrown) {
        CHECK(thrown == member);
    }
}

static void unwinding() { repeat(unwind_across_a_barrier); }

static void rethrow_after_a_barrier(int member) {
    std::string caught;
    try {
        try {
            throw std::to_string(member);
        } catch (...) {
            barrier();
            throw;
        }
    } catch (const std::string &thrown) {
        barrier();
        caught = thrown;
    }
    CHECK(caught == std::to_string(member) && !std::current_exception());
}

static void rethrowing() { repeat(rethrow_after_a_barrier); }

static int constructed;

static void use_a_thread_local_object(int member) {
    thread_local std::vector<int> seen = (count(&constructed), std::vector<int>());
    seen.push_back(member);
    barrier();
    for (int each : seen) CHECK(each == member);
}

static void thread_local_objects() {
    repeat(use_a_thread_local_object);
    CHECK(constructed == omp_get_max_threads());
}

MAIN(CASE(unwinding), CASE(rethrowing), CASE(thread_local_objects))
