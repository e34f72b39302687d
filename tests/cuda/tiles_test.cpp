#include <wick/tests/support/kernel_checks.hpp>
#include <wick/tests/support/using_tf32.hpp>

// The convolutions on tensor cores against the reference. Each shape has kernels of its own, and
// compiling them is what takes the time.

namespace wick::test {
namespace {

KernelChecks tile_checks() { return KernelChecks(kernels::backend_for(Device::cuda())); }

kernels::Moments convolve_and_moments(Trial& t, const kernels::Convolution& conv, const View& y) {
  const Shape channels = {y.shape.back()};
  kernels::Moments moments = {t.result(channels),        t.result(channels), t.uniform(channels),
                              t.uniform(channels, 1, 2), t.below({}, 9),     0.1};
  t.backend.convolve_and_moments(conv, y, moments);
  return moments;
}

// The two tile kernels of a training step. A first layer needs no gradient for its input.
void forward_and_backward(Trial& t, const kernels::Convolution& conv, const Shape& output,
                          bool batch_statistics = true) {
  const View y = t.result(output);
  const Shape channels = {output.back()};
  const kernels::Moments moments = convolve_and_moments(t, conv, y);
  const kernels::Norm norm = {moments.mean,
                              moments.variance,
                              t.uniform(channels, 0.5, 1.5),
                              t.uniform(channels),
                              1e-5,
                              {},
                              nullptr,
                              {},
                              batch_statistics};
  const kernels::NormGradients sums = {
      t.uniform(output), t.uniform(channels, -9, 9), t.uniform(channels, -9, 9), {}};
  const View dx = conv.input.shape[3] % 16 == 0 ? t.result(conv.input.shape) : View{};
  t.backend.normalize_and_convolve_backward(conv, y, norm, sums, {dx, t.result(conv.weight.shape)});
}

void check_step(KernelChecks& check, const ConvolutionCase& sizes, bool batch_statistics = true) {
  const std::string name = fmt::format("{} with {}, stride {}", fmt::join(sizes.input, "×"),
                                       fmt::join(sizes.weight, "×"), sizes.sliding.stride);
  check.compare(name, [&](Trial& t) {
    forward_and_backward(t,
                         {t.uniform(sizes.input, -0.5, 1), t.uniform(sizes.weight), sizes.sliding},
                         sizes.output(), batch_statistics);
  });
}

// Each of the three forms of tile gets a shape. --rand-seed=N draws others.
TEST_CASE("tiles: random shapes match the reference") {
  Random random(doctest::getContextOptions()->rand_seed);
  const auto between = [&](int64_t low, int64_t high) {
    return low + random.below(high - low + 1);
  };
  KernelChecks check = tile_checks();
  for (Shape input : {Shape{between(3, 9), between(3, 8), between(3, 8)},
                      Shape{between(1, 2), between(9, 20), between(1, 16)},
                      Shape{between(1, 2), between(1, 11), between(17, 37)}}) {
    input.push_back(random.below(4) == 0 ? between(1, 63) : 16 * between(1, 4));
    check_step(check, {input, {16 * between(1, 4), input[3], 3, 3}, {between(1, 2), 1}});
  }
  MESSAGE("worst relative error: ", check.worst_error());
}

TEST_CASE("tiles: a first layer, several tiles each way, and fixed statistics") {
  KernelChecks check = tile_checks();
  check_step(check, {{1, 32, 32, 3}, {16, 3, 3, 3}});
  for (const bool batch_statistics : {true, false}) {
    check_step(check, {{2, 11, 37, 16}, {32, 16, 3, 3}, {2, 1}}, batch_statistics);
  }
}

TEST_CASE("tiles: a convolution without a norm, and each gradient without the other") {
  const ConvolutionCase sizes = {{5, 8, 8, 32}, {16, 32, 3, 3}};
  tile_checks().convolution(sizes);
  tile_checks().single_gradients(sizes);
}

TEST_CASE("tiles: TF32 costs a little precision") {
  KernelChecks check = tile_checks();
  check.set_tolerance(1e-3);
  const UsingTf32 tf32;
  check_step(check, {{1, 16, 16, 32}, {32, 32, 3, 3}});
  MESSAGE("worst relative error: ", check.worst_error());
}

// Channel 0 of the input is 1 everywhere, and only the middle tap reads it, so the padding takes
// nothing from the mean that it adds.
TEST_CASE("tiles: outputs whose mean is 1,000 times their deviation") {
  const ConvolutionCase sizes = {{3, 16, 16, 16}, {16, 16, 3, 3}};
  constexpr double deviation = 3.7;  // √(15 channels · 8.3 taps inside the image · ⅓ · ⅓)
  const auto draw = [&](Trial& t) {
    const DType dtype = t.uniform({1}).dtype;
    Random random(3);
    const auto noise = [&] { return static_cast<float>(2 * random.uniform() - 1); };
    int64_t i = 0;
    const View x = t.array(sizes.input, dtype, [&] { return i++ % 16 == 0 ? 1 : noise(); });
    i = 0;
    const View weight = t.array(sizes.weight, dtype, [&]() -> double {
      const int64_t tap = i++ % (16 * 9);
      if (tap >= 9) return noise();
      return tap == 4 ? 1000 * deviation : 0;
    });
    return kernels::Convolution{x, weight, sizes.sliding};
  };

  // Each rounding of y to float32 moves it by 2e-5 of its deviation.
  KernelChecks check = tile_checks();
  check.set_tolerance(3e-4);
  check.compare("moments", [&](Trial& t) {
    const kernels::Convolution conv = draw(t);
    const kernels::Moments moments = convolve_and_moments(t, conv, t.result(sizes.output()));
    if (moments.mean.dtype != DType::float64) return;
    const double ratio = *moments.mean.as<double>() / std::sqrt(*moments.variance.as<double>());
    CHECK(ratio == doctest::Approx(1000).epsilon(0.1));  // in the reference
  });
  check.compare("gradients", [&](Trial& t) { forward_and_backward(t, draw(t), sizes.output()); });
  MESSAGE("worst relative error: ", check.worst_error());
}

TEST_CASE("norms that take four channels at once match the reference over several blocks") {
  const Formula learned("x*sigmoid(a*x) + b*x where a=1 per channel, b=0.5");
  for (const Shape& shape : {Shape{2100, 4}, Shape{301, 20}, Shape{37, 132}}) {
    tile_checks().norm(shape, learned, true, true);
  }
}

}  // namespace
}  // namespace wick::test
