#include <cmath>

#include <wick/core/ops/support.hpp>
#include <wick/layers/init.hpp>

namespace wick {

Tensor default_initial(const Shape& shape, int64_t fan_in) {
  require(fan_in > 0, "default_initial: fan_in, {}, must be positive", fan_in);
  return (2 * Tensor::rand(shape) - 1) / std::sqrt(fan_in);
}

namespace init {
namespace {

// How many inputs one output sums, or how many outputs one input reaches.
double fan(const char* name, const Tensor& weight, Mode mode) {
  require_not_empty(name, "weight", weight);
  require(weight.dim() >= 2, "{}: the weight is {}, not (outputs, inputs, …)", name,
          weight.shape());
  const int64_t count = weight.numel() / weight.size(mode == Mode::fan_in ? 0 : 1);
  return static_cast<double>(count);
}

void require_gain(const char* name, double gain) {
  require(gain >= 0 && std::isfinite(gain), "{}: the gain {} is negative or not finite", name,
          gain);
}

double kaiming_deviation(const char* name, const Tensor& weight, Mode mode, double gain) {
  require_gain(name, gain);
  return gain / std::sqrt(fan(name, weight, mode));
}

double xavier_deviation(const char* name, const Tensor& weight, double gain) {
  require_gain(name, gain);
  return gain * std::sqrt(2 / (fan(name, weight, Mode::fan_in) + fan(name, weight, Mode::fan_out)));
}

// Uniform in ±b has the deviation b/√3.
void uniform_with_deviation(const Tensor& x, double deviation) {
  const double bound = std::sqrt(3 * deviation * deviation);
  uniform_(x, -bound, bound);
}

}  // namespace

void constant_(const Tensor& x, double value) { x.detach().fill_(value); }

void uniform_(const Tensor& x, double low, double high) {
  require(low <= high, "uniform_: the range {} to {} is empty", low, high);
  require(std::isfinite(high - low), "uniform_: the range {} to {} is not finite", low, high);
  x.detach().copy_(low + (high - low) * rand_like(x));
}

void normal_(const Tensor& x, double mean, double std) {
  require(std >= 0, "normal_: the deviation {} must not be negative", std);
  require(std::isfinite(mean + std), "normal_: the mean {} or the deviation {} is not finite", mean,
          std);
  x.detach().copy_(mean + std * randn_like(x));
}

void xavier_uniform_(const Tensor& weight, double gain) {
  uniform_with_deviation(weight, xavier_deviation("xavier_uniform_", weight, gain));
}

void xavier_normal_(const Tensor& weight, double gain) {
  normal_(weight, 0, xavier_deviation("xavier_normal_", weight, gain));
}

void kaiming_uniform_(const Tensor& weight, Mode mode, double gain) {
  uniform_with_deviation(weight, kaiming_deviation("kaiming_uniform_", weight, mode, gain));
}

void kaiming_normal_(const Tensor& weight, Mode mode, double gain) {
  normal_(weight, 0, kaiming_deviation("kaiming_normal_", weight, mode, gain));
}

}  // namespace init
}  // namespace wick
