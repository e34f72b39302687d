#include <algorithm>
#include <cmath>

#include <wick/core/autograd.hpp>
#include <wick/core/gradcheck.hpp>
#include <wick/core/indexing.hpp>
#include <wick/core/kernels/sampling.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

// The check is of the scalar L = Σ w·output, for random weights w. Equal weights would hide faults:
// batch norm's outputs sum to a constant, so under a plain sum its input gradient is zero.

namespace wick {
namespace {

Shape index_at(int64_t offset, const Shape& shape) {
  Shape index = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    index[axis] = offset / index[axis] % shape[axis];
  return index;
}

// dL/dx[offset] ≈ (L(x + h) − L(x − h)) / 2h
double central_difference(const std::function<Tensor()>& compute, Tensor x, int64_t offset,
                          const std::vector<double>& weights, double step) {
  const NoGrad no_grad;
  std::vector<double> values = x.to_vector<double>();
  const auto set_element = [&](double value) {
    values[offset] = value;
    x.copy_(Tensor::from(values, x.shape()));
  };
  const double original = values[offset];
  set_element(original + step);
  const std::vector<double> above = compute().to_vector<double>();
  set_element(original - step);
  const std::vector<double> below = compute().to_vector<double>();
  set_element(original);

  // Subtracting before summing keeps the outputs that did not move from adding rounding error.
  double change = 0;
  for (size_t i = 0; i < weights.size(); ++i) change += weights[i] * (above[i] - below[i]);
  return change / (2 * step);
}

}  // namespace

GradcheckResult gradcheck_in_place(const std::function<Tensor()>& compute,
                                   const NamedTensors& leaves, const GradcheckOptions& options) {
  require(is_grad_enabled(), "gradcheck: gradients cannot be checked under NoGrad");
  require(!leaves.empty(), "gradcheck: there is no floating argument or parameter to check");
  require(options.step > 0 && options.max_elements > 0,
          "gradcheck: the step and max_elements must be positive");

  const Tensor output = compute();
  require(output.dtype() == DType::float64, "gradcheck: the result is {}, and must be float64",
          to_string(output.dtype()));
  Random random(options.seed);
  std::vector<double> weights(output.numel());
  for (double& weight : weights)
    weight = (random.below(2) == 0 ? -1 : 1) * (0.5 + random.uniform());
  if (output.requires_grad()) {
    output.backward(empty_like(output).copy_(Tensor::from(weights, output.shape())));
  }

  GradcheckResult result;
  for (const auto& [name, leaf] : leaves) {
    const Tensor gradient = leaf.grad().defined() ? leaf.grad() : zeros_like(leaf);
    const std::vector<double> analytic = gradient.to_vector<double>();
    const int64_t count = leaf.numel();
    for (int64_t i = 0; i < std::min(count, options.max_elements); ++i) {
      const int64_t at = count <= options.max_elements ? i : kernels::permuted(i, count, random);
      const double numeric = central_difference(compute, leaf, at, weights, options.step);
      const double error = std::abs(analytic[at] - numeric);
      ++result.checked;
      result.largest_error = std::max(result.largest_error, error);
      if (!std::isfinite(error) || error > options.atol + options.rtol * std::abs(numeric)) {
        result.passed = false;
        result.message =
            fmt::format("{}, index {}: backward gives {:.9g}, finite differences give {:.9g}", name,
                        index_at(at, leaf.shape()), analytic[at], numeric);
        return result;
      }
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
    x = Tensor::empty(x.shape(), DType::float64, x.device()).copy_(x).set_requires_grad();
    leaves.push_back({fmt::format("argument {}", i), x});
  }
  return gradcheck_in_place([&] { return function(copies); }, leaves, options);
}

}  // namespace wick
