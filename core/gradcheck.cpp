#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include <wick/core/autograd.hpp>
#include <wick/core/gradcheck.hpp>
#include <wick/core/indexing.hpp>
#include <wick/core/kernels/sampling.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

// The check is of the scalar L = Σ w·output, for random weights w. Equal weights would hide faults:
// batch norm's outputs sum to a constant, so under a plain sum its input gradient is zero.
//
// One central difference settles most elements. The rest are measured with care, and what still
// disagrees is traced to a single output.

namespace wick {
namespace {

using Values = std::vector<double>;

// How a function's outputs respond to one element of a tensor, which is nudged and then put back.
// Slopes are those of Σ weights·outputs.
class FiniteDifferences {
 public:
  struct Slope {
    double value = 0;
    double uncertainty = 0;
  };

  // `outputs` is what `compute` gives before any nudge.
  FiniteDifferences(const std::function<Tensor()>& compute, const Values& outputs, Tensor x,
                    int64_t offset)
      : compute_(compute),
        outputs_(outputs),
        x_(std::move(x)),
        elements_(x_.to_vector<double>()),
        offset_(offset) {}

  double input() const { return elements_[offset_]; }

  // (f(x + h) − f(x − h)) / 2h, for one step h
  double slope(const Values& weights, double step) {
    const double rise = change(weights, step) - change(weights, -step);
    const double right = nudge(step).moved;
    return rise / (right - nudge(-step).moved);
  }

  // The same at whichever of six sizes of step around `step` gives the least uncertainty. A small
  // step drowns in the rounding of the outputs, and a large one in the bend of the curve. Neither
  // error is known beforehand, but both show as disagreement between steps of about one size.
  Slope best_slope(const Values& weights, double step) {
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

  // Whether any nudge so far has changed that output.
  bool has_moved(size_t output) const {
    return std::ranges::any_of(nudges_, [&](const Nudge& each) {
      return each.outputs.size() != outputs_.size() || each.outputs[output] != outputs_[output];
    });
  }

  // The slopes to the left and to the right, if they differ however small the step is.
  std::string describe_kink(const Values& weights, double step) {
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

 private:
  struct Nudge {
    double distance;
    double moved;    // the distance, after rounding
    Values outputs;  // there
  };

  const Nudge& nudge(double distance) {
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
  double change(const Values& weights, double distance) {
    const Values& nudged = nudge(distance).outputs;
    if (nudged.size() != outputs_.size()) return NAN;
    double total = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (weights[i] != 0 && nudged[i] != outputs_[i])
        total += weights[i] * (nudged[i] - outputs_[i]);
    }
    return total;
  }

  const std::function<Tensor()>& compute_;
  const Values& outputs_;
  Tensor x_;
  Values elements_;
  int64_t offset_;
  std::vector<Nudge> nudges_;
};

// dL/dleaf for each leaf, by backward.
std::vector<Values> backward_gradients(const std::function<Tensor()>& compute,
                                       const NamedTensors& leaves, const Values& weights) {
  for (NamedTensor leaf : leaves) leaf.tensor.zero_grad();
  const Tensor output = compute();
  if (output.requires_grad()) {
    output.backward(empty_like(output).copy_(Tensor::from(weights, output.shape())));
  }
  std::vector<Values> gradients;
  for (const auto& [name, leaf] : leaves) {
    gradients.push_back(leaf.grad().defined() ? leaf.grad().to_vector<double>()
                                              : Values(leaf.numel()));
  }
  return gradients;
}

struct Comparison {
  double analytic, numeric;
  double allowance;  // for the measurement's own error

  // Relative to the derivative, or to the size at which rtol of it could first be seen.
  double error(double rtol) const {
    const double distance = std::abs(analytic - numeric);
    return distance == 0 ? 0 : distance / (std::abs(numeric) + allowance / rtol);
  }
  bool agrees(double rtol) const {
    return std::isfinite(numeric) &&
           std::abs(analytic - numeric) <= allowance + rtol * std::abs(numeric);
  }
};

// The check of one element of a leaf.
class ElementCheck {
 public:
  ElementCheck(const std::function<Tensor()>& compute, const Tensor& output, const Values& outputs,
               const NamedTensor& leaf, int64_t offset, const GradcheckOptions& options)
      : compute_(compute),
        output_shape_(output.shape()),
        leaf_(leaf),
        offset_(offset),
        options_(options),
        differences_(compute, outputs, leaf.tensor, offset) {}

  // Returns the error. If that is too large, `failure` says why.
  double run(const Values& weights, double analytic) {
    Comparison all = {analytic, differences_.slope(weights, options_.step), options_.atol};
    // A large output may hide a small step altogether.
    if (all.numeric == 0) all.numeric = differences_.slope(weights, 1e4 * options_.step);
    if (!all.agrees(options_.rtol)) all = measure(weights, analytic);
    if (all.agrees(options_.rtol)) return all.error(options_.rtol);

    // An output that never moved may yet have a slope too small to see, so those are judged apart.
    std::vector<size_t> moved;
    std::vector<size_t> still;
    for (size_t i = 0; i < weights.size(); ++i) {
      (differences_.has_moved(i) ? moved : still).push_back(i);
    }
    double error = moved.empty() ? 0 : trace(weights, moved);
    if (failure.empty() && !still.empty()) error = std::max(error, trace(weights, still));
    return failure.empty() ? error : all.error(options_.rtol);
  }

  std::string failure;

 private:
  Comparison measure(const Values& weights, double analytic) {
    const auto [numeric, uncertainty] = differences_.best_slope(weights, options_.step);
    return {analytic, numeric, options_.atol + uncertainty};
  }

  // Checks some of the outputs alone, and halves them for as long as they disagree.
  double trace(const Values& weights, std::span<const size_t> outputs) {
    Values some(weights.size());
    for (const size_t i : outputs) some[i] = weights[i];
    const Comparison result =
        measure(some, backward_gradients(compute_, {leaf_}, some)[0][offset_]);
    if (result.agrees(options_.rtol)) return result.error(options_.rtol);
    if (outputs.size() == 1) {
      describe(outputs[0], some, result);
      return result.error(options_.rtol);
    }
    const double first = trace(weights, outputs.first(outputs.size() / 2));
    if (!failure.empty()) return first;
    return std::max(first, trace(weights, outputs.subspan(outputs.size() / 2)));
  }

  // The output's weight is divided out, which leaves its true derivative.
  void describe(size_t output, Values weights, const Comparison& result) {
    const double weight = std::exchange(weights[output], 1);
    failure = fmt::format("{}, index {}, value {:.9g}", leaf_.name,
                          index_at(offset_, leaf_.tensor.shape()), differences_.input());
    if (weights.size() > 1) failure += fmt::format(", output {}", index_at(output, output_shape_));
    failure += fmt::format(": backward gives {:.7g}, ", result.analytic / weight + 0.0);
    if (const std::string kink = differences_.describe_kink(weights, options_.step);
        !kink.empty()) {
      failure +=
          fmt::format("but the value sits on a kink or a jump: {}. Check at another value.", kink);
    } else if (std::isfinite(result.numeric)) {
      failure += fmt::format("finite differences give {:.7g}", result.numeric / weight + 0.0);
    } else {
      failure += "but the function is not finite at or beside this value";
    }
  }

  const std::function<Tensor()>& compute_;
  const Shape& output_shape_;
  const NamedTensor& leaf_;
  int64_t offset_;
  const GradcheckOptions& options_;
  FiniteDifferences differences_;
};

}  // namespace

GradcheckResult gradcheck_in_place(const std::function<Tensor()>& compute,
                                   const NamedTensors& leaves, const GradcheckOptions& options) {
  require(is_grad_enabled(), "gradcheck: gradients cannot be checked under NoGrad");
  require(!leaves.empty(), "gradcheck: there is no floating argument or parameter to check");
  require(options.step > 0 && options.max_elements > 0,
          "gradcheck: the step and max_elements must be positive");

  for (const auto& [name, leaf] : leaves) {
    require(leaf.numel() > 0, "gradcheck: {} is empty: its shape is {}", name, leaf.shape());
  }

  const Tensor output = compute();
  require(output.numel() > 0, "gradcheck: the result is empty: its shape is {}", output.shape());
  require(output.dtype() == DType::float64, "gradcheck: the result is {}, and must be float64",
          to_string(output.dtype()));
  const Values outputs = output.to_vector<double>();
  // An infinity may be meant, as in a mask.
  const auto nan = std::ranges::find_if(outputs, [](double y) { return std::isnan(y); });
  if (nan != outputs.end()) {
    return {.passed = false,
            .message = fmt::format(
                "output {} is not finite but NaN: an argument is outside the function's domain",
                index_at(nan - outputs.begin(), output.shape()))};
  }
  if (outputs != compute().to_vector<double>()) {
    return {.passed = false,
            .message =
                "the function is random, or keeps a state: two calls gave different results. "
                "Call eval() on a module with dropout, or manual_seed inside the function."};
  }

  Random random(options.seed);
  Values weights(outputs.size());
  for (double& weight : weights)
    weight = (random.below(2) == 0 ? -1 : 1) * (0.5 + random.uniform());
  const std::vector<Values> analytic = backward_gradients(compute, leaves, weights);

  GradcheckResult result;
  for (size_t k = 0; k < leaves.size(); ++k) {
    const int64_t count = leaves[k].tensor.numel();
    for (int64_t i = 0; i < std::min(count, options.max_elements); ++i) {
      const int64_t at = count <= options.max_elements ? i : kernels::permuted(i, count, random);
      ElementCheck check(compute, output, outputs, leaves[k], at, options);
      ++result.checked;
      result.largest_error = std::max(result.largest_error, check.run(weights, analytic[k][at]));
      if (!check.failure.empty())
        return {false, result.checked, result.largest_error, check.failure};
    }
  }
  return result;
}

GradcheckResult gradcheck(const TensorFunction& function, const std::vector<Tensor>& arguments,
                          const GradcheckOptions& options) {
  std::vector<Tensor> copies = arguments;
  NamedTensors leaves;
  for (size_t i = 0; i < copies.size(); ++i) {
    Tensor& x = copies[i];
    if (!x.defined() || !is_floating(x.dtype())) continue;
    x = Tensor::empty(x.shape(), DType::float64, x.device()).copy_(x.detach()).set_requires_grad();
    leaves.push_back({fmt::format("argument {}", i), x});
  }
  return gradcheck_in_place([&] { return function(copies); }, leaves, options);
}

}  // namespace wick
