#pragma once

#include <array>
#include <csignal>
#include <string>

#include <wick/apps/experiment/listener.hpp>

namespace wick::apps {

// The program's listener. It writes notes to standard error and, if that is a terminal, a bar with
// the speed and the time left. It asks to stop once a signal has come.
Listener& terminal();

inline void note(const std::string& line) { terminal().note(line); }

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

}  // namespace wick::apps
