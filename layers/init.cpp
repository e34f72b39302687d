#include <wick/core/require.hpp>
#include <wick/layers/init.hpp>

namespace wick::init {
namespace {

// How many inputs one output sums, or how many outputs one input reaches.
double fan(const char* name, const Tensor& weight, Mode mode) {
  require(weight.dim() >= 2 && weight.numel() > 0, "{}: the weight is {}, not (outputs, inputs, …)",
          name, weight.shape());
  const int64_t count = weight.numel() / weight.size(mode == Mode::fan_in ? 0 : 1);
  return static_cast<double>(count);
}

double xavier_deviation(const char* name, const Tensor& weight) {
  return std::sqrt(2 / (fan(name, weight, Mode::fan_in) + fan(name, weight, Mode::fan_out)));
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
  x.detach().copy_(low + (high - low) * rand_like(x));
}

void normal_(const Tensor& x, double mean, double std) {
  require(std >= 0, "normal_: the deviation {} must not be negative", std);
  x.detach().copy_(mean + std * randn_like(x));
}

void xavier_uniform_(const Tensor& weight, double gain) {
  uniform_with_deviation(weight, gain * xavier_deviation("xavier_uniform_", weight));
}

void xavier_normal_(const Tensor& weight, double gain) {
  normal_(weight, 0, gain * xavier_deviation("xavier_normal_", weight));
}

void kaiming_uniform_(const Tensor& weight, Mode mode, double gain) {
  uniform_with_deviation(weight, gain / std::sqrt(fan("kaiming_uniform_", weight, mode)));
}

void kaiming_normal_(const Tensor& weight, Mode mode, double gain) {
  normal_(weight, 0, gain / std::sqrt(fan("kaiming_normal_", weight, mode)));
}

}  // namespace wick::init
