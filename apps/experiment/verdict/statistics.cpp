#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/non_central_t.hpp>
#include <boost/math/distributions/students_t.hpp>

#include <wick/apps/experiment/verdict/statistics.hpp>

namespace wick::apps {

namespace {

// Plain doubles are exact enough, and a NaN gives a NaN instead of an exception.
namespace policies = boost::math::policies;
using Policy = policies::policy<policies::promote_double<false>,
                                policies::domain_error<policies::ignore_error>>;
using StudentT = boost::math::students_t_distribution<double, Policy>;
using NoncentralT = boost::math::non_central_t_distribution<double, Policy>;

}  // namespace

double t_tails(double t, int degrees) { return 2 * cdf(StudentT(degrees), -std::abs(t)); }

double t_critical(double tails, int degrees) { return -quantile(StudentT(degrees), tails / 2); }

double Estimate::margin() const {
  if (count < 2) return unknown;
  return t_critical(significance, count - 1) * deviation / std::sqrt(count);
}

double Estimate::p_value() const {
  if (count < 2) return unknown;
  if (mean == 0) return 1;
  return t_tails(mean / deviation * std::sqrt(count), count - 1);
}

Estimate estimate(std::span<const double> sample) {
  Estimate result{.count = static_cast<int>(sample.size())};
  if (result.count < 1) return result;
  result.mean = std::accumulate(sample.begin(), sample.end(), 0.0) / result.count;
  if (result.count < 2) return result;
  double squares = 0;
  for (const double value : sample) squares += (value - result.mean) * (value - result.mean);
  result.deviation = std::sqrt(squares / (result.count - 1));
  return result;
}

Estimate paired_difference(const std::vector<PairedScores>& terms) {
  std::map<int64_t, std::vector<double>> by_seed;
  // An accuracy is a whole number of examples, so two seeds can agree exactly by luck, and t would
  // be infinite. A difference varies at least as two such roundings do, by 2/12 of a step squared.
  double least_variance = 0;
  for (const auto& [scores, baseline, resolution, weight] : terms) {
    for (const auto& [seed, score] : scores) {
      if (baseline.contains(seed)) by_seed[seed].push_back(weight * (score - baseline.at(seed)));
    }
    least_variance += std::pow(weight * resolution, 2) / 6;
  }
  std::vector<double> sums;
  for (const auto& [seed, parts] : by_seed) {
    if (parts.size() == terms.size())
      sums.push_back(std::accumulate(parts.begin(), parts.end(), 0.0));
  }
  Estimate difference = estimate(sums);
  if (difference.count > 1)
    difference.deviation = std::max(difference.deviation, std::sqrt(least_variance));
  return difference;
}

// The k-th smallest of m is multiplied by m − k + 1, and kept from falling below those before it.
std::vector<double> holm(std::span<const double> p_values) {
  std::vector<size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return p_values[i]; });

  std::vector<double> adjusted(p_values.size());
  auto remaining = static_cast<double>(p_values.size());
  double highest = 0;
  for (const size_t i : order) {
    highest = std::max(highest, std::min(1.0, remaining * p_values[i]));
    adjusted[i] = highest;
    remaining -= 1;
  }
  return adjusted;
}

// With n pairs, the test's statistic has a noncentral t distribution around effect·√n.
int seeds_to_tell(const Estimate& difference, double level) {
  constexpr double power = 0.8;
  const double effect = std::abs(difference.mean) / difference.deviation;
  const auto too_few = [&](int n) {
    if (!(effect > 0)) return true;
    // Past this the power is 1 at any level that a study uses, and the series is slow to sum.
    const NoncentralT statistic(n - 1, std::min(effect * std::sqrt(n), 1e4));
    const double critical = t_critical(level, n - 1);
    return cdf(complement(statistic, critical)) + cdf(statistic, -critical) < power;
  };
  int low = difference.count;
  int high = std::max(most_seeds, low + 1);
  while (high - low > 1) {
    const int middle = std::midpoint(low, high);
    (too_few(middle) ? low : high) = middle;
  }
  return high;
}

}  // namespace wick::apps
