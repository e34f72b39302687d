#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <wick/apps/experiment/runner.hpp>
#include <wick/core/device.hpp>

// All that wick asks of MPI: who the ranks are, and short messages between them.

namespace wick::apps {

struct Message {
  enum class Kind { welcome, job, news, note, ready, input_error, failure, goodbye };

  Kind kind = Kind::note;
  int rank = 0;  // the sender or the receiver, whichever is not this one
  std::string text = {};
};

class Messages {
 public:
  // Starts MPI only if mpirun or srun has started several ranks, and returns null otherwise. It is
  // an Error if they cannot reach each other, as each would then do all of the work.
  static std::unique_ptr<Messages> connect();
  virtual ~Messages() = default;

  virtual Place place() const = 0;
  // Among the ranks on this host that give the same key. Every rank must call it.
  virtual Place place_on_host(const std::string& key) const = 0;

  // Neither waits, because MPI waits by spinning.
  virtual void send(Message message) = 0;
  virtual std::optional<Message> receive() = 0;

  // Every rank must call it, after the last message has been received.
  virtual void close() = 0;
};

// How the ranks on one host divide it.

// Whether this process was typed into the shell of `srun -n 4 --pty bash`, or is in a batch script
// that was submitted there. Both inherit srun's count of tasks, but start once.
bool slurm_started_only_one(const std::filesystem::path& processes = "/proc");

// The part of `cpus` for one of several ranks. Parts are equal, so that a run gives the same bits
// on any rank. With more ranks than CPUs, each gets them all.
std::vector<int> part_of(const std::vector<int>& cpus, Place place);

// Text that is the same for ranks which see the same GPUs.
std::string gpus_seen(Device asked, int rank);

// Every rank must call these two. Ranks that were given the same CPUs divide them, and unless
// `keep_threads` says otherwise the default number of threads too.
void divide_cores(const Messages& messages, bool keep_threads);
// Ranks that see the same GPUs take one each, from `asked` upwards. If the user has not chosen
// the device, more ranks than GPUs share them.
Device divide_gpus(const Messages& messages, Device asked, bool was_chosen);

}  // namespace wick::apps
