#include <vector>

#include <wick/core/formula/syntax.hpp>
#include <wick/core/ops.hpp>
#include <wick/tests/cuda/large_formula.hpp>
#include <wick/tests/support/kernel_checks.hpp>

// The CUDA kernels against the reference, on a real card or an emulated one.

namespace wick::test {
namespace {

KernelChecks on_gpu(DType dtype = DType::float32) {
  return KernelChecks(kernels::backend_for(Device::cuda()), dtype);
}

TEST_CASE("every kernel matches the reference, in both precisions") {
  for (const DType dtype : {DType::float32, DType::float64}) {
    KernelChecks check = on_gpu(dtype);
    check.everything();
    MESSAGE(to_string(dtype), ", worst relative error: ", check.worst_error());
  }
}

TEST_CASE("convolutions of random geometry match the reference") {
  Random random(2);
  const auto up_to = [&](int64_t most) { return 1 + random.below(most); };
  for (int i = 0; i < 20; ++i) {
    const Shape weight = {up_to(9), up_to(5), up_to(4), up_to(4)};
    const Shape input = {up_to(3), weight[2] + random.below(6), weight[3] + random.below(6),
                         weight[1]};
    on_gpu(i % 2 == 0 ? DType::float32 : DType::float64)
        .convolution({input, weight, {up_to(3), random.below(3)}});
  }
}

// A block is up to 32 columns wide and 256 threads large, and a launch takes 64 updates.
TEST_CASE("kernels match the reference when their work spans several blocks or launches") {
  KernelChecks check = on_gpu();
  const Formula learned("x*sigmoid(a*x) + b*x where a=1 per channel, b=0.5");
  for (const Shape& shape : {Shape{9001, 1}, Shape{700, 3}, Shape{300, 33}, Shape{5, 300}}) {
    check.norm(shape, learned, true, true);
  }
  check.matrices(1, 1, 1);
  check.matrices(3, 1100, 2);
  check.matrices(300, 2, 37);
  check.matrices(2, 3, 1100);
  check.stacks(2, 3, 2, 1100);
  check.stacks(30, 11, 2, 5);
  check.copy({7, 11, 13});
  check.pooling({3, 9, 8, 5}, {kernels::Pooling::Kind::max, 3, {1, 1}});
  check.batches({50, 28, 28, 1}, 37, {.seed = 1, .shuffle = true, .crop_padding = 4});

  std::vector<int64_t> sizes(67, 3);
  sizes[1] = sizes[66] = 2500;
  check.optimizers(sizes);
}

TEST_CASE("a norm takes a formula with the most parameters") {
  on_gpu().norm({40, 8}, formula_with(formula::max_parameters, 0), true, true);
}

// tests/core/ops/attention_test.cpp has narrow heads of any shape.
TEST_CASE("attention with wide heads matches the reference, in registers or not") {
  for (const int64_t width : {64, 70}) {
    const Tensor qkv = Tensor::randn({2, 37, 6 * width});
    const Tensor dy = Tensor::randn({2, 37, 2 * width});
    const auto results = [&](DType dtype, Device device) {
      Tensor x = qkv.to(dtype).to(device);
      const Tensor y = self_attention(x.set_requires_grad(), 2, {.is_causal = width == 64});
      y.backward(dy.to(dtype).to(device));
      return cat({y.detach(), x.grad()}, 2).to(Device::cpu()).to(DType::float64);
    };
    const Tensor expected = results(DType::float64, Device::cpu());
    const Tensor error = results(DType::float32, Device::cuda()) - expected;
    CHECK(std::sqrt(sum(error * error).item() / sum(expected * expected).item()) < 1e-6);
  }
}

TEST_CASE("kernels take empty arrays") {
  KernelChecks check = on_gpu();
  check.map("max(a, b) / b", {0, 3}, {3}, {0, 3});
  check.copy({0});
  check.matrices(2, 0, 3);
  check.stacks(0, 2, 2, 3);
}

}  // namespace
}  // namespace wick::test
