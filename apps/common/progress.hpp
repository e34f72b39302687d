#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <wick/core/support/stopwatch.hpp>

namespace wick::apps {

// A bar with speed and time left, on standard error if that is a terminal. It erases itself.
class Progress {
 public:
  // Work that resumes starts with some of its `total` units done.
  Progress(std::string label, int64_t total, std::string unit = "images", int64_t done = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Cheap enough to call at every step: it draws ten times a second at most.
  void update(int64_t done);
  void set_label(std::string label) { label_ = std::move(label); }
  // How much work follows this, in the same unit, for a second figure of time left.
  void set_work_after(double units) { work_after_ = units; }

  // At the speed so far: "3m 05s left", or "3m 05s left, 2h 10m in all".
  std::string time_left() const;

 private:
  double speed() const;

  std::string label_;
  int64_t total_;
  std::string unit_;
  int64_t first_;
  int64_t done_;
  double work_after_ = 0;
  Stopwatch stopwatch_;
  double drawn_at_ = 0;
};

// A line on standard error that stays, on a terminal or not. It takes the place of any bar.
void note(const std::string& line);
// Sends later notes to `listener` instead, or with an empty one to standard error again.
void divert_notes(std::function<void(const std::string&)> listener);

// Such as "42s", "3m 05s" and "2h 10m".
std::string format_duration(double seconds);

}  // namespace wick::apps
