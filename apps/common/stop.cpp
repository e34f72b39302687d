#include <atomic>

#include <wick/apps/common/stop.hpp>

namespace wick::apps {

namespace {

constexpr std::array stop_signals = {SIGINT, SIGTERM};
std::atomic<int> pending_signal = 0;

}  // namespace

StopOnSignal::StopOnSignal() {
  for (size_t i = 0; i < stop_signals.size(); ++i) {
    sigaction(stop_signals[i], nullptr, &previous_[i]);
    // A script's background jobs ignore Ctrl-C, and should go on doing so.
    if (previous_[i].sa_handler == SIG_IGN) continue;
    struct sigaction action{};
    action.sa_handler = [](int signal) { pending_signal = signal; };
    // Without SA_RESTART, the signal also ends a wait for a lock.
    if (stop_signals[i] == SIGINT) action.sa_flags = static_cast<int>(SA_RESETHAND);
    sigaction(stop_signals[i], &action, nullptr);
  }
}

StopOnSignal::~StopOnSignal() {
  for (size_t i = 0; i < stop_signals.size(); ++i) {
    sigaction(stop_signals[i], &previous_[i], nullptr);
  }
}

void stop_if_asked() {
  if (const int signal = pending_signal.exchange(0); signal != 0) throw Stopped(signal);
}

}  // namespace wick::apps
