#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <span>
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

  // Half the width of the 95% interval.
  double margin() const;
  // Of the two-sided t-test that the mean is zero.
  double p_value() const;
};

Estimate estimate(std::span<const double> sample);

using BySeed = std::map<int64_t, double>;

// One activation's scores and another's, on the same test examples.
struct PairedScores {
  BySeed scores;
  BySeed baseline;
  double resolution = 0;  // if scores move in steps, as an accuracy does by one example
  double weight = 1;
};

// For each seed that is in all of them, Σ weight·(score − baseline).
Estimate paired_difference(const std::vector<PairedScores>& terms);

// Holm's adjusted p-values, in the same order. Rejecting those below α errs at all with a chance of
// at most α, however the tests depend on each other.
std::vector<double> holm(std::span<const double> p_values);

inline constexpr int most_seeds = 1000;

// About how many pairs in all would detect this difference four times in five at the given level,
// were its mean and deviation the true ones. The result is above difference.count, and the
// search stops at most_seeds.
int seeds_to_tell(const Estimate& difference, double level);

}  // namespace wick::apps
