#include <algorithm>
#include <exception>
#include <future>
#include <set>

#include <wick/apps/experiment/run/inputs.hpp>
#include <wick/apps/experiment/runner.hpp>
#include <wick/core/gpu.hpp>
#include <wick/core/support/memory_limit.hpp>

namespace wick::apps {
namespace {

struct AnotherJobFailed : std::exception {};

thread_local size_t this_job = 0;
thread_local int this_worker = 0;

// On the host. If a GPU has no room for so many jobs, that is an Error.
double memory_of_largest(const std::vector<RunSettings>& runs, Device device, int64_t jobs) {
  std::set<std::tuple<std::string, Shape, int64_t>> measured;
  double largest = 0;
  for (const RunSettings& run : runs) {
    if (!measured.emplace(run.model, run.input_shape, run.examples_per_step()).second) continue;
    require_gpu_memory(run, device, jobs);
    largest = std::max(largest, training_memory(run, device));
  }
  return largest;
}

}  // namespace

// A run's last bits depend on its number of threads. Finished runs count too, so that the same
// command divides the cores in the same way when it resumes.
void Jobs::prepare(const std::vector<RunSettings>& runs, Device device) {
  device_ = device;
  const bool chooses = options_.count == 0 && device.is_cpu() && !options_.keep_threads;
  int cores_per_run = 1;
  for (const RunSettings& run : runs)
    cores_per_run = std::max(cores_per_run, family_of(run.model).cores_per_run);
  int64_t count = std::min<int64_t>(chooses ? get_num_threads() / cores_per_run : options_.count,
                                    std::ssize(runs));
  if (count > 1) {
    const double each = memory_of_largest(runs, device, count);
    if (chooses) {
      count = static_cast<int64_t>(std::min<double>(count, 0.8 * available_memory() / each));
    } else {
      require_memory(static_cast<double>(count) * each, fmt::format("--jobs {}", options_.count));
    }
  }
  workers_ = static_cast<int>(std::max<int64_t>(count, 1));
}

void Jobs::share(const std::vector<Json>& jobs, const Work& work, const OnMessage& on_message) {
  on_message_ = on_message;
  has_failed_ = false;
  std::atomic<size_t> next = 0;
  const auto take_jobs = [&] {
    while (!has_failed_ && (this_job = next++) < jobs.size()) work(this_job);
  };
  if (workers_ == 1) return take_jobs();

  std::exception_ptr failure;
  const auto serve = [&](int worker) {
    this_worker = worker;
    try {
      on_own_stream(device_, take_jobs);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure = std::current_exception();
    }
  };
  const int cores = get_num_threads();
  if (!options_.keep_threads) set_num_threads(std::max(1, cores / workers_));
  {
    std::vector<std::future<void>> threads;  // each waits for its thread as it goes
    for (int worker = 0; worker < workers_ && worker < std::ssize(jobs); ++worker) {
      threads.push_back(std::async(std::launch::async, serve, worker));
    }
  }
  set_num_threads(cores);
  if (failure) std::rethrow_exception(failure);
}

void Jobs::tick() {
  if (has_failed_) throw AnotherJobFailed();
}

void Jobs::send(const Json& news) {
  const std::scoped_lock lock(mutex_);
  on_message_(this_job, this_worker, news);
}

}  // namespace wick::apps
