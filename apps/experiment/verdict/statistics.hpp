#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace wick::apps {

inline constexpr double significance = 0.05;
inline constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

// P(|T| ≥ |t|) for Student's T with this many degrees of freedom.
double t_tails(double t, int degrees);

// The t ≥ 0 at which t_tails is `tails`.
double t_critical(double tails, int degrees);

// What a sample says of the mean behind it. One value leaves the deviation unknown.
struct Estimate {
  int count = 0;
  double mean = unknown;
  double deviation = unknown;  // of one value, with count − 1 below the line
  // The standard error that the choice of test examples adds, and their number if that is known.
  double test_error = 0;
  int64_t examples = 0;

  // Half the width of the interval. Each error has the t of its own degrees of freedom, as one t
  // for their sum would be too small where the seeds are few.
  double margin(double level = significance) const;
  // The level at which the interval just reaches `value`. Without a test error, this is the
  // two-sided t-test.
  double p_value(double value = 0) const;
};

Estimate estimate(std::span<const double> sample);

struct Score {
  double mean = 0;
  std::span<const float> examples = {};  // each test example's, if they are known
};
using BySeed = std::map<int64_t, Score>;

// One activation's scores and another's, on the same test examples.
struct PairedScores {
  BySeed scores;
  BySeed baseline;
  double resolution = 0;  // if scores move in steps, as an accuracy does by one example
  double weight = 1;
  std::string test_set = {};  // terms that share one share its luck
};

// For each seed that is in all of them, Σ weight·(score − baseline).
Estimate paired_difference(const std::vector<PairedScores>& terms);

// What a p-value is multiplied by when so many of the planned seeds are in, so that the chances of
// a false verdict at all readings add up to the significance, or to twice that if the plan grows.
double factor_for_reading(int seeds, int planned, int earlier_plans = 0);

// Holm's adjusted p-values, in the same order. Rejecting those below α errs at all with a chance of
// at most α, however the tests depend on each other.
std::vector<double> holm(std::span<const double> p_values);

inline constexpr int most_seeds = 1000;

// About how many pairs in all would detect this difference four times in five at the given level,
// were its mean and deviation the true ones. The result is above difference.count, and the
// search stops at most_seeds.
int seeds_to_tell(const Estimate& difference, double level);

}  // namespace wick::apps
