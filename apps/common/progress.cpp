#include <algorithm>
#include <cmath>
#include <cstdio>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <wick/apps/common/progress.hpp>

namespace wick::apps {

namespace {

constexpr double seconds_between_draws = 0.1;
constexpr int longest_bar = 30;

std::function<void(const std::string&)> note_listener;

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) != 0;
  return terminal;
}

int terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// A failure to show progress is no reason to stop the work, so it is ignored.
void replace_line(const std::string& text) {
  std::fputs((on_terminal() ? "\r\x1b[K" + text : text).c_str(), stderr);
}

}  // namespace

Progress::Progress(std::string label, int64_t total, std::string unit, int64_t done)
    : label_(std::move(label)), total_(total), unit_(std::move(unit)), first_(done), done_(done) {}

Progress::~Progress() {
  if (drawn_at_ > 0) replace_line("");
}

void Progress::update(int64_t done) {
  done_ = done;
  if (!on_terminal() || total_ <= 0) return;
  const double now = stopwatch_.seconds();
  if (now < drawn_at_ + seconds_between_draws) return;
  drawn_at_ = now;

  const double fraction = std::min(1.0, static_cast<double>(done_) / static_cast<double>(total_));
  const std::string figures =
      fmt::format("{:3.0f}%  {:.0f} {}/s  {}", 100 * fraction, speed(), unit_, time_left());
  // A line that wrapped could not be erased, so the bar takes what room there is.
  const int width = terminal_width() - 1;
  const int room = width - static_cast<int>(label_.size() + figures.size()) - 4;
  const int length = std::clamp(room, 0, longest_bar);
  const std::string filled(static_cast<size_t>(fraction * length), '#');
  const std::string line = fmt::format("{} [{:.<{}}] {}", label_, filled, length, figures);
  replace_line(fmt::format("{:.{}}", line, width));
}

double Progress::speed() const {
  return static_cast<double>(done_ - first_) / stopwatch_.seconds();
}

std::string Progress::time_left() const {
  if (done_ <= first_) return "";
  const double left = std::max(0.0, static_cast<double>(total_ - done_));
  std::string text = format_duration(left / speed()) + " left";
  if (work_after_ > 0) text += ", " + format_duration((left + work_after_) / speed()) + " in all";
  return text;
}

void note(const std::string& line) {
  note_listener ? note_listener(line) : replace_line(line + "\n");
}

void divert_notes(std::function<void(const std::string&)> listener) {
  note_listener = std::move(listener);
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace wick::apps
