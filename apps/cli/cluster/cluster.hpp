#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include <wick/apps/cli/cluster/ranks.hpp>
#include <wick/apps/cli/command.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/run/inputs.hpp>

// Rank 0 is the leader. It does all that a lone process does, and hands jobs to the other ranks
// between its own training steps. They only train, and tell it how that goes.
//
// A rank that gets a signal just ends, and so does one that is killed. The launcher then stops the
// rest, and the folder has all that it takes to resume.

namespace wick::apps {

// Calls `lead` with the runner of a process that has no ranks, as --jobs and --threads set it up.
void lead_alone(const Command& command, const std::function<void(Runner&)>& lead,
                const std::string& host = "");

class Cluster final : public Runner {
 public:
  struct Roles {
    std::function<void(Runner&)> lead;
    // For the other ranks, whose errors are thrown on the leader.
    std::function<Inputs(Listener&)> load;
    std::function<void(const Json& job, const Inputs&, Runner&, Listener&)> work;
  };
  // Plays this process's role. Without mpirun or srun, it leads alone.
  static void run(Command& command, const Roles& roles);

  int workers() const override { return place_.count; }
  std::string worker_name() const override { return "rank"; }
  std::string host() const override { return host_name(); }
  void join(const std::filesystem::path& folder, const RunSettings& recipe) override;
  void share(const std::vector<Json>& jobs, const Work& work, const OnMessage& on_message) override;
  void tick() override;
  void send(const Json& news) override;

 private:
  void lead(const std::function<void(Runner&)>& work);
  void hand_out();
  void handle(const Message& message);

  void follow(Device device, const Roles& roles);
  Message next_order();

  Message wait_for_message();

  std::unique_ptr<Messages> messages_;
  Place place_;

  // The leader's view of the jobs.
  std::vector<Json> jobs_;
  OnMessage on_message_;
  size_t next_job_ = 0;
  std::vector<size_t> job_of_rank_;
  std::vector<int> free_ranks_;
};

}  // namespace wick::apps
