#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include <wick/core/autograd.hpp>
#include <wick/core/gradcheck_differences.hpp>

// A small step drowns in the rounding of the outputs, and a large one in the bend of the curve.
// Neither error is known beforehand, but both show as disagreement between steps of about one size.

namespace wick {

FiniteDifferences::FiniteDifferences(const std::function<Tensor()>& compute, const Values& outputs,
                                     Tensor x, int64_t offset)
    : compute_(compute),
      outputs_(outputs),
      x_(std::move(x)),
      elements_(x_.to_vector<double>()),
      offset_(offset) {}

const FiniteDifferences::Nudge& FiniteDifferences::nudge(double distance) {
  const auto known = std::ranges::find(nudges_, distance, &Nudge::distance);
  if (known != nudges_.end()) return *known;

  const NoGrad no_grad;
  Values nudged = elements_;
  nudged[offset_] += distance * std::max(1.0, std::abs(input()));
  x_.copy_(Tensor::from(nudged, x_.shape()));
  nudges_.push_back({distance, nudged[offset_] - input(), compute_().to_vector<double>()});
  x_.copy_(Tensor::from(elements_, x_.shape()));
  return nudges_.back();
}

// Subtracting before summing keeps the outputs that did not move from adding rounding error.
double FiniteDifferences::change(const Values& weights, double distance) {
  const Values& nudged = nudge(distance).outputs;
  if (nudged.size() != outputs_.size()) return NAN;
  double total = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] != 0 && nudged[i] != outputs_[i])
      total += weights[i] * (nudged[i] - outputs_[i]);
  }
  return total;
}

double FiniteDifferences::slope(const Values& weights, double step) {
  const double rise = change(weights, step) - change(weights, -step);
  const double right = nudge(step).moved;
  return rise / (right - nudge(-step).moved);
}

bool FiniteDifferences::has_moved(size_t output) const {
  return std::ranges::any_of(nudges_, [&](const Nudge& each) {
    return each.outputs.size() != outputs_.size() || each.outputs[output] != outputs_[output];
  });
}

FiniteDifferences::Slope FiniteDifferences::best_slope(const Values& weights, double step) {
  constexpr std::array sizes = {1e-6, 1e-4, 1e-2, 1.0, 1e2, 1e4};
  constexpr double epsilon = std::numeric_limits<double>::epsilon();

  // The smallest change that a nudge made, which is as fine as the function can resolve.
  double grain = INFINITY;
  for (const double size : sizes) {
    for (const double side : {-size, size}) {
      const double changed = std::abs(change(weights, side * step));
      if (changed > 0) grain = std::min(grain, changed);
    }
  }
  // The outputs that count are those that moved. If none did, a change may have been lost in the
  // largest of them, or beside a 1 as in log(1 + exp(−40)).
  double magnitude = 0;
  double largest = 1;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(outputs_[i])) continue;
    magnitude += has_moved(i) ? std::abs(weights[i] * outputs_[i]) : 0;
    largest = std::max(largest, std::abs(weights[i] * outputs_[i]));
  }
  if (std::isinf(grain)) magnitude = largest;
  // Disagreement beyond this is no rounding but a jump, and excuses nothing.
  const double credible = 1e-8 * std::max(magnitude, 1.0);

  Slope best = {NAN, 0};
  double least = INFINITY;
  for (const double size : sizes) {
    const double h = size * step;
    const double reach = nudge(h).moved;
    const double value = slope(weights, h);
    double noise =
        8 * reach *
        (std::abs(slope(weights, 0.61 * h) - value) + std::abs(slope(weights, 1.37 * h) - value));
    if (value == 0 && grain <= credible) noise += grain;
    const double rounding = 4 * epsilon * magnitude;
    if ((noise + rounding) / reach < least) {
      least = (noise + rounding) / reach;
      best = {value, noise <= credible ? least : rounding / reach};
    }
  }
  return best;
}

std::string FiniteDifferences::describe_kink(const Values& weights, double step) {
  const auto one_sided = [&](double distance) {
    const double rise = change(weights, distance);
    return rise / nudge(distance).moved + 0.0;  // never −0
  };
  // Where the curve is smooth the gap shrinks with the step, and rounding leaves no wide gap.
  const double left = one_sided(-step);
  const double right = one_sided(step);
  const double wide_gap = std::abs(one_sided(100 * step) - one_sided(-100 * step));
  const bool differ = std::abs(right - left) > 0.5 * wide_gap &&
                      wide_gap > 1e-3 * std::abs(slope(weights, 100 * step));
  if (!differ) return "";
  return fmt::format("the slope is {:.6g} to the left and {:.6g} to the right", left, right);
}

}  // namespace wick
