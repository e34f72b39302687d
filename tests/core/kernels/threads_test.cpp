#include <atomic>
#include <chrono>
#include <ctime>
#include <set>
#include <thread>
#include <vector>

#include <doctest/doctest.h>
#include <sched.h>

#include <wick/core/require.hpp>
#include <wick/core/support/threads.hpp>
#include <wick/tests/support/errors.hpp>

namespace wick::test {
namespace {

TEST_CASE("every part runs once, whether the threads are awake, asleep or new") {
  for (int round = 0; round < 2000; ++round) {
    if (round % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::vector<std::atomic<int>> runs(1 + round % 7);
    run_in_parallel(static_cast<int>(runs.size()),
                    [&](int part) { run_in_parallel(3, [&](int) { ++runs[part]; }); });
    for (const std::atomic<int>& count : runs) REQUIRE(count == 3);
  }
}

TEST_CASE("a call inside one of several parts stays on that part's thread") {
  std::atomic<int> strays = 0;
  run_in_parallel(2, [&](int) {
    const std::thread::id outer = std::this_thread::get_id();
    run_in_parallel(3, [&](int) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));  // time for a worker to begin
      if (std::this_thread::get_id() != outer) ++strays;
    });
  });
  CHECK(strays == 0);
}

TEST_CASE("parts run side by side, and a failure comes out after all have ended") {
  std::atomic<int> begun = 0;
  std::vector<std::thread::id> threads(3);
  CHECK_ERROR("part 1", run_in_parallel(3, [&](int part) {
                ++begun;
                while (begun < 3) std::this_thread::yield();
                threads[part] = std::this_thread::get_id();
                require(part == 0, "part {}", part);
              }));
  CHECK(std::set(threads.begin(), threads.end()).size() == 3);
}

#ifdef __linux__
// A thread that spun until it lost the core would take a millisecond or more for each call.
TEST_CASE("threads that share one core do not spin while they wait for each other") {
  double seconds = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(allowed_cpus()[0], &one);
    sched_setaffinity(0, sizeof one, &one);
    const std::clock_t start = std::clock();
    for (int call = 0; call < 2000; ++call) run_in_parallel(4, [](int) {});
    seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }).join();
  CHECK(seconds < 1);
}
#endif

}  // namespace
}  // namespace wick::test
