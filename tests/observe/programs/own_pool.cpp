// A library that the catalog does not know, with one worker. Each way of using it fails in its own way after a fork.
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

namespace {
constexpr int PARTS = 20;

struct Pool {
    std::mutex lock;
    std::condition_variable has_job;
    std::deque<std::function<void()>> jobs;
    pid_t owner = getpid();

    Pool() { std::thread([this] { serve(); }).detach(); }

    void serve() {
        for (;;) {
            std::unique_lock<std::mutex> held(lock);
            has_job.wait(held, [this] { return !jobs.empty(); });
            auto job = jobs.front();
            jobs.pop_front();
            held.unlock();
            job();
        }
    }

    void add(std::function<void()> job) {
        std::lock_guard<std::mutex> held(lock);
        jobs.push_back(job);
        has_job.notify_one();
    }
};

Pool *pool;
std::atomic<int> count{2};

Pool &started() { return *(pool ? pool : pool = new Pool); }

void compute() {
    for (volatile int step = 0; step < 2000000;) step = step + 1;
}

void on_worker(std::function<void()> job) {
    auto done = std::make_shared<std::promise<void>>();
    started().add([job, done] { job(), done->set_value(); });
    done->get_future().wait();
}
} // namespace

extern "C" {
// A long job, beside which the caller's waits for a CPU count for little.
void hand_over() {
    on_worker([] {
        for (int part = 0; part < PARTS; part++) compute();
    });
}

// The caller takes whatever the worker has not.
void share() {
    auto left = std::make_shared<std::atomic<int>>(PARTS);
    auto job = [left] {
        while ((*left)-- > 0) compute();
    };
    if (count > 1) started().add(job);
    job();
}

void insist() {
    if (started().owner != getpid()) throw std::runtime_error("the worker has gone");
    hand_over();
}

void nest() { on_worker(hand_over); }

void survive_forks() {
    pthread_atfork(nullptr, nullptr, [] { pool = nullptr; });
}

int own_get_num_threads() { return count; }
void own_set_num_threads(int threads) { count = threads; }
}
