#pragma once

#include <array>
#include <csignal>
#include <stdexcept>
#include <string>

namespace wick::apps {

// Ends the work, so that locks and unfinished files are cleared on the way out.
struct Stopped : std::runtime_error {
  explicit Stopped(int signal, const std::string& unit = "epoch")
      : std::runtime_error("Stopped. The same command goes on from the last finished " + unit +
                           "."),
        signal(signal) {}
  int signal;
};

// While one of these lives, Ctrl-C and SIGTERM wait for the next call of stop_if_asked(). A second
// Ctrl-C ends the program at once.
class StopOnSignal {
 public:
  StopOnSignal();
  ~StopOnSignal();
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;

 private:
  std::array<struct sigaction, 2> previous_{};
};

// Throws Stopped if a signal has come.
void stop_if_asked();

}  // namespace wick::apps
