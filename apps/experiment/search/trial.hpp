#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

// Training one child network. A trial and its outcome are plain values, and a trial depends on no
// other, so any process that has the same inputs can run it.

namespace wick::apps {
struct Inputs;
}

namespace wick::apps::search {

inline constexpr double not_measured = std::numeric_limits<double>::quiet_NaN();

struct Trial {
  std::string formula;
  int64_t seed = 0;
  int64_t steps = 0;     // the learning rate's schedule is fitted to these
  bool on_test = false;  // scored on the test examples, and not on the held-out ones

  bool operator==(const Trial&) const = default;
  bool operator<(const Trial& other) const {
    return std::tie(formula, seed, steps, on_test) <
           std::tie(other.formula, other.seed, other.steps, other.on_test);
  }
};

struct Outcome {
  double score = not_measured;
  double loss = not_measured;
  int64_t diverged_step = 0;              // from 1: the first whose loss was not finite
  std::vector<double> train_losses = {};  // the means of up to ten equal parts of the run
  double train_seconds = 0;
  double elapsed_seconds = 0;  // by which the search's clock moved on; the caller's to fill in
  int64_t ranks = 1;           // that the search had at the time; likewise

  bool diverged() const { return diverged_step > 0; }
};

// The rest of the recipe is in `inputs`. `on_step` hears how many steps are done, and may throw.
Outcome train_trial(const Trial& trial, const Inputs& inputs,
                    const std::function<void(int64_t)>& on_step);

}  // namespace wick::apps::search
