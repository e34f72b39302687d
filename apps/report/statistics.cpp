#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include <unsupported/Eigen/SpecialFunctions>

#include <wick/apps/report/statistics.hpp>

namespace wick::apps::report {

// P(|T| ≥ t) = I(ν / (ν + t²); ν/2, 1/2), with I the regularised incomplete beta function.
double t_tails(double t, int degrees) {
  const double nu = degrees;
  return Eigen::numext::betainc(nu / 2, 0.5, nu / (nu + t * t));
}

double t_critical(double tails, int degrees) {
  // Every point of every band asks for one of the same few values.
  thread_local std::map<std::pair<double, int>, double> known;
  const auto [entry, is_new] = known.try_emplace({tails, degrees});
  if (!is_new) return entry->second;

  double low = 0;
  double high = 1;
  while (t_tails(high, degrees) > tails) high *= 2;
  for (int halving = 0; halving < 50; ++halving) {
    const double middle = (low + high) / 2;
    (t_tails(middle, degrees) > tails ? low : high) = middle;
  }
  return entry->second = high;
}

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

// The smallest n with |mean| √n / deviation ≥ t(1 − level/2) + t(0.8), both with n − 1 degrees.
int seeds_to_tell(const Estimate& difference, double level) {
  constexpr double power = 0.8;
  const double effect = std::abs(difference.mean) / difference.deviation;
  const auto too_few = [&](int n) {
    const double needed = t_critical(level, n - 1) + t_critical(2 * (1 - power), n - 1);
    return !(effect * std::sqrt(n) >= needed);
  };
  int low = difference.count;
  int high = std::max(most_seeds, low + 1);
  while (high - low > 1) {
    const int middle = std::midpoint(low, high);
    (too_few(middle) ? low : high) = middle;
  }
  return high;
}

}  // namespace wick::apps::report
