#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <wick/apps/experiment/settings/settings.hpp>

namespace wick::apps {

// One of `count`, from 0: a rank among the ranks, or a shard among the shards.
struct Place {
  int index = 0;
  int count = 1;
};

// Gets an experiment's jobs done, in this process or across several.
class Runner {
 public:
  using Work = std::function<void(size_t job)>;
  using OnMessage = std::function<void(size_t job, int worker, const Json& news)>;

  virtual ~Runner() = default;
  // Hears of all the runs that there are, finished or not, before it is asked for its workers.
  virtual void prepare(const std::vector<RunSettings>& /*runs*/, Device /*device*/) {}
  virtual int workers() const = 0;
  virtual std::string worker_name() const { return "worker"; }
  // For a job to record. A lone command has none, as its folder may well be published.
  virtual std::string host() const = 0;

  // Returns once every worker has the same data, and sees the folder, which the caller has locked.
  virtual void join(const std::filesystem::path& /*folder*/, const RunSettings& /*recipe*/) {}

  // Each free worker takes the next job. This process does its own with `work`, which several
  // threads may call at once. They call `on_message` one at a time.
  virtual void share(const std::vector<Json>& jobs, const Work& work,
                     const OnMessage& on_message) = 0;

  // A job calls tick() at each step, which may throw, and send() with news for `on_message`.
  virtual void tick() = 0;
  virtual void send(const Json& news) = 0;
};

// Trains runs in this process: one at a time, or several at once on a thread each. On a GPU each
// thread has a stream, and on the CPU an equal share of the cores.
class Jobs final : public Runner {
 public:
  struct Options {
    int64_t count = 0;          // 0 to choose, by the cores and the families
    bool keep_threads = false;  // get_num_threads() is each run's number, and not all the cores
    std::string host = {};
  };
  explicit Jobs(Options options) : options_(std::move(options)) {}

  void prepare(const std::vector<RunSettings>& runs, Device device) override;
  int workers() const override { return workers_; }
  std::string host() const override { return options_.host; }

  // After a job has thrown, the others stop at their next step, and this throws the same.
  void share(const std::vector<Json>& jobs, const Work& work, const OnMessage& on_message) override;
  void tick() override;
  void send(const Json& news) override;

 private:
  Options options_;
  Device device_;
  int workers_ = 1;

  OnMessage on_message_;
  std::mutex mutex_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace wick::apps
