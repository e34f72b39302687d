#include <limits>

#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/normal.hpp>
#include <wick/tests/support/kernel_checks.hpp>

// The fast CPU kernels against the reference.

namespace wick::test {
namespace {

// The fast kernels on `count` threads, for as long as it lives.
struct Fast {
  explicit Fast(int count = 2) { set_num_threads(count); }
  ~Fast() { set_num_threads(threads_before); }
  Fast(const Fast&) = delete;
  Fast& operator=(const Fast&) = delete;

  int threads_before = get_num_threads();
  kernels::CpuBackend backend;
  KernelChecks check{backend};
};

int64_t between(Random& random, int64_t low, int64_t high) {
  return low + random.below(high - low + 1);
}

TEST_CASE("every kernel matches the reference, in both precisions") {
  Fast fast;
  fast.check.everything();
  KernelChecks(fast.backend, DType::float64).everything();
}

TEST_CASE("normal numbers that are drawn in packets are the generator's own") {
  Random one(5);
  Random other(5);
  for (const size_t count : {0, 1, 63, 100'001}) {
    std::vector<float> fast(count);
    std::vector<float> plain(count);
    kernels::draw_normal(one, fast);
    for (float& value : plain) value = static_cast<float>(other.normal());
    CHECK(fast == plain);
  }
}

TEST_CASE("ResNet's convolutions match the reference") {
  Fast fast;
  const Formula silu("silu");
  for (const int64_t side : {32, 28}) {
    fast.check.fused({{3, side, side, 3}, {16, 3, 3, 3}}, silu, false);
    fast.check.fused({{1, side, side, 16}, {16, 16, 3, 3}}, silu, true);
    fast.check.fused({{1, side, side, 16}, {32, 16, 3, 3}, {2, 1}}, silu, false);
    fast.check.fused({{1, side / 2, side / 2, 32}, {32, 32, 3, 3}}, silu, true);
    fast.check.fused({{2, side / 4, side / 4, 64}, {64, 64, 3, 3}}, silu, false);
  }
  MESSAGE("worst relative error: ", fast.check.worst_error());
}

TEST_CASE("Winograd's method matches the reference on random shapes") {
  Random random(1);
  for (int i = 0; i < 16; ++i) {
    Fast fast(1 + i % 3);
    const int64_t inputs = between(random, 16, 48);
    const ConvolutionCase sizes = {
        {between(random, 1, 3), between(random, 1, 11), between(random, 1, 11), inputs},
        {between(random, 16, 48), inputs, 3, 3}};
    fast.check.convolution(sizes);
    if (i % 4 == 0) fast.check.single_gradients(sizes);
  }
  Fast().check.convolution({{1, 3, 150, 16}, {16, 16, 3, 3}});  // a strip longer than a block
}

TEST_CASE("any other convolution matches the reference") {
  Random random(2);
  for (int i = 0; i < 60; ++i) {
    Fast fast(1 + i % 3);
    const Shape weight = {between(random, 1, 20), between(random, 1, 9), between(random, 1, 5),
                          between(random, 1, 5)};
    const ConvolutionCase sizes = {{between(random, 1, 4), weight[2] + random.below(10),
                                    weight[3] + random.below(10), weight[1]},
                                   weight,
                                   {between(random, 1, 3), random.below(4)}};
    fast.check.convolution(sizes);
    if (i % 4 == 0) fast.check.single_gradients(sizes);
  }
}

TEST_CASE("grouped and depthwise convolutions match the reference on random shapes") {
  Random random(4);
  for (int i = 0; i < 60; ++i) {
    Fast fast(1 + i % 3);
    const bool is_depthwise = i % 2 == 0;
    const int64_t groups = between(random, 2, is_depthwise ? 70 : 5);
    const Shape weight = {groups * (is_depthwise ? 1 : between(random, 1, 5)),
                          is_depthwise ? 1 : between(random, 1, 5), between(random, 2, 5),
                          between(random, 1, 5)};
    const ConvolutionCase sizes = {{between(random, 2, 4), weight[2] + between(random, 3, 9),
                                    weight[3] + random.below(10), groups * weight[1]},
                                   weight,
                                   {between(random, 1, 3), random.below(4)}};
    fast.check.convolution(sizes);
    if (i % 5 == 0) fast.check.single_gradients(sizes);
    if (i % 5 == 1) fast.check.fused(sizes, Formula("silu"), i % 4 < 2);
  }
  Fast().check.fused({{2, 5, 6, 32}, {32, 16, 3, 3}}, Formula("silu"), false);  // Winograd's shape
  Fast().check.convolution({{2, 3, 3, 4}, {4, 1, 3, 3}, {1 << 20, 1}});
  Fast().check.convolution({{2, 3, 3, 512}, {512, 1, 3, 3}, {1 << 20, 1 << 20}});
  Fast(1).check.convolution({{3, 30, 29, 35}, {35, 1, 3, 3}});  // several sums of dW
}

TEST_CASE("the convolutions of wide and ImageNet networks match the reference") {
  const Formula silu("silu");
  Fast().check.fused({{2, 25, 23, 3}, {20, 3, 7, 7}, {2, 3}}, silu, false);
  Fast().check.fused({{3, 11, 10, 24}, {70, 24, 1, 1}, {1, 0}}, silu, true);
  Fast().check.fused({{3, 5, 6, 40}, {24, 40, 1, 1}, {2, 0}}, silu, false);
  Fast(1).check.convolution({{2, 3, 4, 32}, {270, 32, 3, 3}, {2, 1}});  // several blocks of W
  Fast(1).check.convolution({{140, 1, 1, 80}, {64, 80, 3, 3}});         // planes beyond the cache
}

TEST_CASE("long sums do not drift") {
  Fast fast(1);
  fast.check.fused({{70, 32, 32, 1}, {2, 1, 3, 3}}, Formula("silu"), false);
  fast.check.convolution({{200, 32, 32, 2}, {2, 1, 3, 3}});
  fast.check.convolution({{1100, 2, 2, 16}, {16, 16, 3, 3}});
  fast.check.norm({400'000, 1}, Formula("lsilu"), false, true);
}

TEST_CASE("batch norm matches the reference on any number of channels") {
  Random random(3);
  const std::vector<Formula> activations = {Formula("x"), Formula("lsilu"),
                                            Formula("a*cos(x) + b*x where a=1, b=1 per channel")};
  int i = 0;
  for (const int64_t channels : {1, 3, 16, 17, 64, 100, 129, 256, 300}) {
    Fast fast(1 + i % 4);
    fast.check.norm({between(random, 20, 200), channels}, activations[i % 3], i % 2 == 0,
                    i % 4 != 3);
    ++i;
  }
}

TEST_CASE("general kernels match the reference when threads share them") {
  Fast fast(3);
  fast.check.map("a*b + a", {90, 1, 7}, {41, 1}, {90, 41, 7});
  fast.check.map("a*b + a", {41, 7}, {90, 41, 1}, {90, 41, 7});
  fast.check.map("a - b", {1, 1, 16}, {3, 1, 1}, {3, 700, 16});
  fast.check.map("a / b", {30'001}, {30'001}, {30'001});
  fast.check.map("a", {}, {1, 1}, {1, 1});
  fast.check.map("a - b", {0, 3}, {3}, {0, 3});
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{9}, Shape{5, 1}, Shape{7, 11, 13, 31}}) {
    fast.check.copy(shape);
  }
  fast.check.matrices(1, 1, 1);
  fast.check.matrices(131, 65, 67);
  fast.check.matrices(131, 64, 128);
  fast.check.matrices(1100, 3, 5);
  fast.check.matrices(7, 2, 1300);
  fast.check.matrices(37, 901, 70);  // the threads share the terms
  fast.check.stacks(5, 47, 33, 115);
  fast.check.stacks(1, 13, 300, 290);
  fast.check.stacks(1, 2, 301, 150);  // a token or two
  fast.check.stacks(1, 1, 129, 7);
  Fast(1).check.stacks(1, 64, 260, 400);  // a small batch, and enough weights to fetch ahead
  fast.check.pooling({5, 17, 16, 35}, {kernels::Pooling::Kind::max, 3, {2, 1}});
  fast.check.pooling({5, 17, 16, 35}, {kernels::Pooling::Kind::average, 3, {2, 1}});
  fast.check.optimizers({30'001, 2});
  fast.check.batches({50, 28, 28, 1}, 37, {.seed = 1, .shuffle = true, .crop_padding = 4});
}

TEST_CASE("sixty-four threads get the same answers") {
  Fast fast(64);
  // Not a filter of one weight: the norm undoes its scale, so its gradient is zero but for eps.
  fast.check.fused({{16, 32, 32, 3}, {40, 3, 1, 1}, {1, 0}}, Formula("silu"), true);
  fast.check.fused({{5, 13, 16, 16}, {16, 16, 3, 3}}, Formula("silu"), true);
}

TEST_CASE("each primitive is accurate element by element, at the extremes too") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  std::vector<float> xs = {0, infinity, -infinity, NAN, 88.5F, 89, -89, 200, -200, 1e6F, 1e30F};
  for (int i = -400; i <= 400; ++i) xs.push_back(static_cast<float>(i) * 0.0503F);
  for (int i = -100; i <= 100; ++i) xs.push_back(static_cast<float>(i) * 40.93F);
  for (int i = 0; i < 25; ++i) xs.push_back(std::ldexp(1.0F, -i) - 1);
  xs.push_back(3e38F);
  for (int i = -30; i < 0; ++i) xs.push_back(std::pow(10.0F, static_cast<float>(i)));
  std::vector<float> ys(xs.size());
  const Shape shape = {std::ssize(xs)};

  kernels::CpuBackend fast;
  for (size_t p = 0; p < std::size(formula::rules); ++p) {
    const auto primitive = static_cast<formula::Primitive>(p);
    const formula::Program program = {1, {1.5, -2, 3}, {{primitive, {0, 1, 2, 3}}}, {4}};
    fast.map(program, {{xs.data(), DType::float32, shape}}, {{ys.data(), DType::float32, shape}});
    for (size_t i = 0; i < xs.size(); ++i) {
      const auto wanted =
          static_cast<float>(formula::evaluate<double>(primitive, xs[i], 1.5, -2, 3));
      // Near a zero of sin or cos only the absolute error can be small.
      const bool periodic = primitive == formula::Primitive::sin ||
                            primitive == formula::Primitive::cos ||
                            primitive == formula::Primitive::sinc;
      const double allowed = 1e-6 * std::abs(wanted) + (periodic ? 1e-7 : 1e-37);
      const bool same = std::isnan(wanted) ? std::isnan(ys[i]) : ys[i] == wanted;
      const bool agrees = std::isfinite(wanted) ? std::abs(ys[i] - wanted) <= allowed : same;
      if (!agrees)
        FAIL_CHECK(
            fmt::format("{}({}) = {}, not {}", formula::rules[p].name, xs[i], ys[i], wanted));
    }
  }
}

TEST_CASE("sin and cos are accurate on both sides of the size at which their method changes") {
  constexpr int count = 100'000;
  const Shape shape = {count};
  std::vector<float> xs(count);
  std::vector<float> ys(count);
  for (const auto primitive : {formula::Primitive::sin, formula::Primitive::cos}) {
    for (const float largest : {4.0F, 4095.0F, 1e5F, 1e7F}) {
      CAPTURE(largest);
      for (int i = 0; i < count; ++i) xs[i] = largest * (2 * static_cast<float>(i) / count - 1);
      const formula::Program program = {1, {}, {{primitive, {0, 0, 0, 0}}}, {1}};
      kernels::CpuBackend().map(program, {{xs.data(), DType::float32, shape}},
                                {{ys.data(), DType::float32, shape}});
      int wrong = 0;
      for (int i = 0; i < count; ++i) {
        const auto wanted = formula::evaluate<double>(primitive, xs[i]);
        const bool close = std::abs(ys[i] - wanted) <= 1e-6 * std::abs(wanted) + 1e-7;
        wrong += close && std::abs(ys[i]) <= 1 ? 0 : 1;
      }
      CHECK(wrong == 0);
      CHECK(ys[count / 2] == formula::evaluate<float>(primitive, 0));
    }
  }
}

TEST_CASE("the sine of small numbers keeps a NaN and the sign of zero") {
  std::vector<float> xs = {-0.0F, 0.0F, NAN};
  const kernels::View x = {xs.data(), DType::float32, {3}};
  kernels::CpuBackend().map({1, {}, {{formula::Primitive::sin, {0, 0, 0, 0}}}, {1}}, {x}, {x});
  CHECK(1 / xs[0] == -INFINITY);
  CHECK(1 / xs[1] == INFINITY);
  CHECK(std::isnan(xs[2]));
}

TEST_CASE("a gradient that is dy itself survives dz being written over dy") {
  Fast().check.norm({256, 16}, Formula("relu(x) + b where b=1"), true, true);
}

TEST_CASE("the caller's denormal numbers are left alone") {
  Fast fast;
  fast.check.map("a*b", {20'000}, {}, {20'000});
  const volatile float smallest = std::numeric_limits<float>::denorm_min();
  CHECK(smallest * 2 > 0);
}

}  // namespace
}  // namespace wick::test
