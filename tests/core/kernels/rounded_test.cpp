#include <cmath>
#include <vector>

#include <doctest/doctest.h>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/layers/layers.hpp>
#include <wick/tests/support/using_tf32.hpp>

// The CPU's products of 16-bit integers. Where the processor gains nothing, they stay exact.

namespace wick::test {
namespace {

// Rows of sizes from 1e-20 to 1e20 or a tenth of those powers, among them a zero row, one with an
// outlier, and a constant one, whose sums come closest to overflowing.
Tensor awkward_rows(Random& random, int64_t rows, int64_t depth, double largest_power) {
  std::vector<float> values;
  for (int64_t i = 0; i < rows; ++i) {
    const double size = i == 0 ? 0 : std::pow(10, largest_power * (2 * random.uniform() - 1));
    for (int64_t k = 0; k < depth; ++k) {
      const double value = i == 1 ? 1 : random.normal() * (i == 2 && k == 7 ? 1e4 : 1);
      values.push_back(static_cast<float>(size * value));
    }
  }
  return Tensor::from(values, Shape{rows, depth});
}

Tensor lengths_of_rows(const Tensor& x) {
  const Tensor wide = x.to(DType::float64);
  return sqrt(sum(wide * wide, {1}, true));
}

TEST_CASE("a rounded product is within 5e-4 of its row's length times its column's") {
  Random random(1);
  for (int i = 0; i < 8; ++i) {
    const int64_t depth = i == 0 ? 256 : 64 + random.below(600);
    const Tensor a = awkward_rows(random, 64 + random.below(60), depth, i % 2 == 0 ? 24 : 2);
    const Tensor b =
        awkward_rows(random, 64 + random.below(i < 2 ? 300 : 40), depth, i % 2 == 0 ? 2 : 24);
    const Tensor exact = linear(a.to(DType::float64), b.to(DType::float64));
    const Tensor allowed = 5e-4 * lengths_of_rows(a) * transpose(lengths_of_rows(b));
    const Tensor unrounded = linear(a, b);

    const UsingTf32 tf32;
    // The weight's gradient is a bᵀ too, from a first factor that is stored transposed.
    const Tensor weight = Tensor::zeros({a.size(0), b.size(0)}).set_requires_grad();
    sum(matmul(transpose(a), weight) * transpose(b)).backward();
    for (const Tensor& y : {linear(a, b), matmul(a, transpose(b)), weight.grad()}) {
      CHECK(max(abs(y.to(DType::float64) - exact) - allowed).item() <= 0);
    }
    const bool differs = linear(a, b).to_vector<float>() != unrounded.to_vector<float>();
    CHECK(differs == kernels::is_worth_rounding(a.size(0), depth, b.size(0)));
  }
}

TEST_CASE("a layer's rounded weights serve one row within that bound, until they change") {
  Random random(2);
  const NoGrad no_grad;
  for (const int64_t depth : {256, 257, 700}) {
    const Tensor rows = awkward_rows(random, 5, depth, 12);
    Linear layer(depth, 70);
    layer.bias.fill_(0);
    for (int64_t i = 0; i < 4; ++i) {
      layer.weight.copy_(awkward_rows(random, 70, depth, 12));
      const Tensor x = slice(rows, 0, i, i + 1 + i % 2);
      const Tensor exact = linear(x.to(DType::float64), layer.weight.to(DType::float64));
      const Tensor allowed = 5e-4 * lengths_of_rows(x) * transpose(lengths_of_rows(layer.weight));
      const std::vector<float> unrounded = layer(x).to_vector<float>();
      const UsingTf32 tf32;
      CHECK(max(abs(layer(x).to(DType::float64) - exact) - allowed).item() <= 0);
      const bool differs = layer(x).to_vector<float>() != unrounded;
      CHECK(differs == (i > 0 && kernels::is_worth_rounding(70, depth, 70)));
      CHECK(std::isnan(min(layer(x * NAN)).item()));
    }
  }
}

TEST_CASE("a NaN reaches its own row or column of a rounded product, and no other") {
  std::vector<float> values(64UL * 65, 1);
  values[3 * 65 + 64] = NAN;
  const Tensor x = Tensor::from(values, Shape{64, 65});
  const UsingTf32 tf32;
  for (const Tensor& y : {linear(x, x), matmul(x, transpose(x))}) {
    const std::vector<float> result = y.to_vector<float>();
    for (int at = 0; at < 64 * 64; ++at) {
      REQUIRE(std::isnan(result[at]) == (at / 64 == 3 || at % 64 == 3));
    }
  }
}

TEST_CASE("rounded layers are near exact ones, and repeat to the bit") {
  manual_seed(2);
  const Tensor x = Tensor::randn({3, 9, 9, 70}).set_requires_grad();
  const Tensor filters = Tensor::randn({67, 70, 3, 3}).set_requires_grad();
  const Tensor weight = Tensor::randn({300, 67}).set_requires_grad();
  const Tensor bias = Tensor::randn({300});
  const auto results = [&] {
    for (Tensor each : {x, filters, weight}) each.zero_grad();
    const Tensor y = linear(conv2d(x, filters, {}, 2, 1), weight, bias);
    sum(y * y).backward();
    return std::vector{y.detach(), x.grad().clone(), filters.grad().clone(), weight.grad().clone()};
  };
  const std::vector<Tensor> exact = results();
  const UsingTf32 tf32;
  const std::vector<Tensor> rounded = results();
  for (size_t i = 0; i < exact.size(); ++i) {
    const Tensor error = rounded[i] - exact[i];
    CHECK(sum(error * error).item() < 1e-6 * sum(exact[i] * exact[i]).item());
  }
  CHECK(results()[1].to_vector<float>() == rounded[1].to_vector<float>());
}

}  // namespace
}  // namespace wick::test
