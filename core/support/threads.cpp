#include <algorithm>
#include <atomic>
#include <cfenv>
#include <deque>
#include <exception>
#include <numeric>
#include <thread>

#include <sched.h>

#include <wick/core/support/stopwatch.hpp>
#include <wick/core/support/threads.hpp>

// A training step shares out hundreds of small kernels, too many to wake a sleeping thread for
// each. But on a busy machine, a thread that spins wastes a core that another needs. So a worker
// without work offers its core to others, and the caller takes over any part that has not been
// begun.

namespace wick {
namespace {

constexpr double seconds_before_sleep = 0.002;

thread_local bool is_in_parallel = false;

// Each has a cache line to itself.
class alignas(64) Worker {
 public:
  explicit Worker(int part) : part_(part), thread_([this] { serve(); }) {}
  ~Worker() {
    announce(dismissed);
    thread_.join();
  }

  void offer(const std::function<void(int)>& work) {
    work_ = &work;
    announce(offered);
  }
  void take_back_and_run() {
    if (claim(idle)) (*work_)(part_);
  }
  void wait(double seconds_to_spin) const {
    for (const Stopwatch waited; state_ == running;) {
      if (waited.seconds() > seconds_to_spin) state_.wait(running);
    }
  }

 private:
  enum State : int { idle, offered, running, dismissed };

  void serve() {
    is_in_parallel = true;
    std::fesetenv(FE_DFL_ENV);  // the thread that made this one may have been inside a kernel
    while (state_ != dismissed) {
      for (const Stopwatch waited; state_ == idle; std::this_thread::yield()) {
        if (waited.seconds() > seconds_before_sleep) state_.wait(idle);
      }
      if (!claim(running)) continue;
      (*work_)(part_);
      announce(idle);
    }
  }
  bool claim(State next) {
    int expected = offered;
    return state_.compare_exchange_strong(expected, next);
  }
  void announce(State next) {
    state_ = next;
    state_.notify_all();
  }

  std::atomic<int> state_ = idle;
  const std::function<void(int)>* work_ = nullptr;
  int part_;
  std::thread thread_;
};

}  // namespace

std::vector<int> allowed_cpus() {
  std::vector<int> cpus(std::max(1U, std::thread::hardware_concurrency()));
  std::iota(cpus.begin(), cpus.end(), 0);
#ifdef __linux__
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) {
    cpus.clear();
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
    }
  }
#endif
  return cpus;
}

void run_in_parallel(int parts, const std::function<void(int)>& work) {
  if (parts <= 1 || is_in_parallel) {
    for (int part = 0; part < parts; ++part) work(part);
    return;
  }
  thread_local std::deque<Worker> workers;  // for parts 1, 2, …
  while (std::ssize(workers) < parts - 1)
    workers.emplace_back(static_cast<int>(workers.size()) + 1);

  std::vector<std::exception_ptr> failures(parts);
  const std::function<void(int)> attempt = [&](int part) {
    try {
      work(part);
    } catch (...) {
      failures[part] = std::current_exception();
    }
  };
  is_in_parallel = true;
  for (int i = 0; i < parts - 1; ++i) workers[i].offer(attempt);
  const Stopwatch own_part;
  attempt(0);
  // The parts are alike, so a worker that takes much longer than this one has lost its core.
  const double seconds_to_spin = std::min(own_part.seconds(), seconds_before_sleep);
  for (int i = 0; i < parts - 1; ++i) workers[i].take_back_and_run();
  for (int i = 0; i < parts - 1; ++i) workers[i].wait(seconds_to_spin);
  is_in_parallel = false;

  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace wick
