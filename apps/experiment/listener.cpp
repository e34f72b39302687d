#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include <wick/apps/experiment/listener.hpp>

namespace wick::apps {

Progress::Progress(Listener& listener, std::string label, int64_t total, std::string unit,
                   int64_t done)
    : listener(listener),
      label(std::move(label)),
      unit(std::move(unit)),
      total(total),
      done(done),
      done_at_start(done) {}

void Progress::update(int64_t units_done) {
  done = units_done;
  if (total > 0) listener.show(*this);
}

std::string Progress::time_left() const {
  if (done <= done_at_start) return "";
  const double left = std::max(0.0, static_cast<double>(total - done));
  std::string text = format_duration(left / speed()) + " left";
  if (work_after > 0) text += ", " + format_duration((left + work_after) / speed()) + " in all";
  return text;
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace wick::apps
