#pragma once

#include <memory>
#include <optional>
#include <string>

#include <wick/apps/experiment/runner.hpp>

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

}  // namespace wick::apps
