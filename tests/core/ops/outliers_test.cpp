#include <array>
#include <cmath>
#include <cstdint>

#include <wick/layers/conv_norm_activate.hpp>
#include <wick/tests/support/tensors.hpp>

// One NaN or huge "no data" value changes only the outputs whose windows hold it.

using namespace wick;
using namespace wick::test;

namespace {

constexpr int64_t side = 10;
constexpr int64_t channels = 16;

Tensor marked(const Tensor& clean, int64_t row, int64_t column, float marker) {
  Tensor x = clean.clone();
  x.mutable_data<float>()[(row * side + column) * channels + 5] = marker;
  return x;
}

int64_t changed_pixels(const Tensor& a, const Tensor& b) {
  return static_cast<int64_t>(sum(min(abs(a - b) < 1e-4, -1).values == 0).item());
}

}  // namespace

TEST_CASE("an outlier in a 3×3 convolution spoils nine pixels") {
  manual_seed(0);
  Conv2d conv(channels, channels, 3, {.padding = 1, .bias = false});
  BatchNorm2d norm(channels);
  Activation identity("x");
  norm.eval();
  const Tensor clean = Tensor::rand({1, side, side, channels});
  const auto results = [&](const Tensor& values) {
    const Tensor x = clean.clone().set_requires_grad();
    conv(x).backward(values);
    const NoGrad no_grad;
    return std::vector{conv(values), conv_norm_activate(values, conv, norm, identity), x.grad()};
  };
  const std::vector<Tensor> before = results(clean);
  for (const float marker : {NAN, INFINITY, -1e30F, -9999.0F}) {
    for (int64_t place = 3; place < 9; ++place) {
      const std::vector<Tensor> after = results(marked(clean, place, 11 - place, marker));
      for (size_t i = 0; i < after.size(); ++i) {
        INFO(marker, " at ", place, ", result ", i);
        CHECK(changed_pixels(after[i], before[i]) == 9);
      }
    }
  }
}

TEST_CASE("an outlier that the loss masks out leaves the weight's gradient alone") {
  manual_seed(0);
  const Tensor clean = Tensor::rand({1, side, side, channels});
  const Tensor dy = reshape(arange(side) > 2, {1, side, 1, 1}) * rand_like(clean);
  const auto gradient = [&](const Tensor& x) {
    const Tensor weight = Tensor::ones({channels, channels, 3, 3}).set_requires_grad();
    conv2d(x, weight, {}, 1, 1).backward(dy);
    return weight.grad();
  };
  CHECK_CLOSE(gradient(marked(clean, 1, 5, -1e30F)), gradient(clean), 1e-3);
}

TEST_CASE("a NaN that no window holds leaves a depthwise filter's gradient alone") {
  manual_seed(0);
  const Tensor clean = Tensor::rand({1, side, side, channels});
  const auto gradient = [&](const Tensor& x, int64_t stride) {
    const Tensor weight = Tensor::ones({channels, 1, 3, 3}).set_requires_grad();
    sum(conv2d(x, weight, {}, stride, 0, channels)).backward();
    return weight.grad();
  };
  for (const auto& [row, column, stride] : {std::array{9, 4, 2}, {4, 9, 2}, {4, 3, 4}, {3, 4, 4}}) {
    CHECK_CLOSE(gradient(marked(clean, row, column, NAN), stride), gradient(clean, stride), 1e-6);
  }
}
