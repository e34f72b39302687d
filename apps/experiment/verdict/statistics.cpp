#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/non_central_t.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/tools/toms748_solve.hpp>

#include <wick/apps/experiment/verdict/statistics.hpp>

namespace wick::apps {

namespace {

// Plain doubles are exact enough, and a NaN gives a NaN instead of an exception.
namespace policies = boost::math::policies;
using Policy = policies::policy<policies::promote_double<false>,
                                policies::domain_error<policies::ignore_error>>;
using StudentT = boost::math::students_t_distribution<double, Policy>;
using NoncentralT = boost::math::non_central_t_distribution<double, Policy>;

// The variance between test examples that more seeds would not average away. It is the mean
// covariance over examples between the differences of two seeds.
double lasting_variance(const std::vector<const PairedScores*>& terms,
                        const std::vector<int64_t>& seeds, size_t examples) {
  const auto variance = [](const std::vector<double>& v) {
    return std::pow(estimate(v).deviation, 2);
  };
  std::vector<double> total(examples);
  double own_variances = 0;
  for (const int64_t seed : seeds) {
    std::vector<double> differences(examples);
    for (const PairedScores* term : terms) {
      const float* own = term->scores.at(seed).examples.data();
      const float* other = term->baseline.at(seed).examples.data();
      for (size_t i = 0; i < examples; ++i) differences[i] += term->weight * (own[i] - other[i]);
    }
    own_variances += variance(differences);
    for (size_t i = 0; i < examples; ++i) total[i] += differences[i];
  }
  return (variance(total) - own_variances) / static_cast<double>(seeds.size() * (seeds.size() - 1));
}

void add_test_error(Estimate& difference, const std::vector<PairedScores>& terms,
                    const std::vector<int64_t>& seeds) {
  std::map<std::pair<std::string, size_t>, std::vector<const PairedScores*>> test_sets;
  for (const PairedScores& term : terms) {
    const size_t examples = term.scores.at(seeds[0]).examples.size();
    for (const int64_t seed : seeds) {
      for (const BySeed* side : {&term.scores, &term.baseline}) {
        if (examples < 2 || side->at(seed).examples.size() != examples) return;
      }
    }
    test_sets[{term.test_set, examples}].push_back(&term);
  }
  difference.examples = INT64_MAX;
  for (const auto& [test_set, its_terms] : test_sets) {
    const auto examples = static_cast<int64_t>(test_set.second);
    // N examples may well hold none of a kind that makes up 3/N of all, so the interval is never
    // narrower than that.
    double least = 0;
    for (const PairedScores* term : its_terms) least += 1.5 * term->weight * term->resolution;
    const double variance =
        lasting_variance(its_terms, seeds, examples) / static_cast<double>(examples);
    difference.test_error =
        std::hypot(difference.test_error, std::sqrt(std::max(variance, least * least)));
    difference.examples = std::min(difference.examples, examples);
  }
}

}  // namespace

double t_tails(double t, int degrees) { return 2 * cdf(StudentT(degrees), -std::abs(t)); }

double t_critical(double tails, int degrees) { return -quantile(StudentT(degrees), tails / 2); }

double Estimate::margin(double level) const {
  if (count < 2) return unknown;
  return std::hypot(
      t_critical(level, count - 1) * deviation / std::sqrt(count),
      test_error > 0 ? t_critical(level, static_cast<int>(examples - 1)) * test_error : 0);
}

double Estimate::p_value(double value) const {
  if (count < 2) return unknown;
  const double distance = std::abs(mean - value);
  if (distance == 0) return 1;
  const double t = distance / std::hypot(deviation / std::sqrt(count), test_error);
  const double by_seeds = t_tails(t, count - 1);
  if (!(test_error > 0)) return by_seeds;

  // It lies between what the two degrees of freedom give.
  const double by_examples = t_tails(t, static_cast<int>(examples - 1));
  const double low = std::log(std::max(std::min(by_seeds, by_examples), 1e-100));
  const double high = std::log(std::max({by_seeds, by_examples, 1e-100}));
  const auto excess = [&](double log_p) { return std::log(margin(std::exp(log_p)) / distance); };
  const double at_low = excess(low);
  const double at_high = excess(high);
  if (!(at_low > 0 && at_high < 0)) return std::exp(at_low > 0 ? high : low);
  const auto is_close = [](double a, double b) { return std::abs(a - b) < 1e-6; };
  std::uintmax_t steps = 50;
  return std::exp(
      boost::math::tools::toms748_solve(excess, low, high, at_low, at_high, is_close, steps)
          .second);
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
  for (const auto& [scores, baseline, resolution, weight, test_set] : terms) {
    for (const auto& [seed, score] : scores) {
      if (baseline.contains(seed))
        by_seed[seed].push_back(weight * (score.mean - baseline.at(seed).mean));
    }
    least_variance += std::pow(weight * resolution, 2) / 6;
  }
  std::vector<int64_t> seeds;
  std::vector<double> sums;
  for (const auto& [seed, parts] : by_seed) {
    if (parts.size() < terms.size()) continue;
    seeds.push_back(seed);
    sums.push_back(std::accumulate(parts.begin(), parts.end(), 0.0));
  }
  Estimate difference = estimate(sums);
  if (difference.count < 2) return difference;
  difference.deviation = std::max(difference.deviation, std::sqrt(least_variance));
  add_test_error(difference, terms, seeds);
  return difference;
}

// The k-th plan after the first gets 1/(k(k + 1)) of the first's share, and these add up to 1.
// Within a plan, the readings from the third seed to the last but one share a fifth.
double factor_for_reading(int seeds, int planned, int earlier_plans) {
  const double for_growth = std::max(1, earlier_plans * (earlier_plans + 1));
  const int early_readings = planned - 3;
  if (seeds >= planned) return for_growth * (early_readings > 0 ? 1.25 : 1);
  return seeds < 3 ? HUGE_VAL : for_growth * 5 * early_readings;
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
    Estimate then = difference;
    then.count = n;
    // Past this the seeds' noise hardly counts, and the series is slow to sum.
    if (effect * std::sqrt(n) > 100) return then.margin(level) >= std::abs(then.mean);
    const NoncentralT statistic(n - 1, effect * std::sqrt(n));
    const double critical = then.margin(level) / (then.deviation / std::sqrt(n));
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
