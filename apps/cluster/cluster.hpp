#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include <wick/apps/cluster/messages.hpp>
#include <wick/apps/train/inputs.hpp>

// Rank 0 is the leader. It does all that a lone process does, and hands jobs to the other ranks
// between its own training steps. They only train, and tell it how that goes.
//
// A rank that gets a signal just ends, and so does one that is killed. The launcher then stops the
// rest, and the folder has all that it takes to resume.

namespace wick::apps {

class Cluster {
 public:
  struct Roles {
    std::function<void(Cluster&)> lead;
    // For the other ranks, whose errors are thrown on the leader.
    std::function<Inputs()> load;
    std::function<void(Cluster&, const Json& job, const Inputs&)> work;
  };
  // Plays this process's role. Without mpirun or srun, it leads a cluster of one, which is
  // also what the constructor gives.
  static void run(Command& command, const Roles& roles);

  int size() const { return place_.count; }

  // For the leader, which must hold the folder's lock. Returns once every rank has loaded the same
  // data, and has seen the same folder.
  void enlist(const std::filesystem::path& folder, const RunSettings& recipe);

  // For the leader. Each free rank takes the next job, and this one does its own with `work`.
  using Listener = std::function<void(size_t job, int rank, const Json& news)>;
  void share(const std::vector<Json>& jobs, const std::function<void(size_t job)>& work,
             const Listener& listener);

  // For a job, on any rank. It must call tick() at each step, which may throw.
  void tick();
  void tell(const Json& news);

 private:
  void lead(const Roles& roles);
  void hand_out();
  void handle(const Message& message);

  void follow(Device device, const Roles& roles);
  Message next_order();

  Message wait_for_message();

  std::unique_ptr<Messages> messages_;
  Place place_;

  // The leader's view of the jobs.
  std::vector<Json> jobs_;
  Listener listener_;
  size_t next_job_ = 0;
  std::vector<size_t> job_of_rank_ = {0};
  std::vector<int> free_ranks_;
};

}  // namespace wick::apps
