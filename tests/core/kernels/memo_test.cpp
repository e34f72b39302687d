#include <future>
#include <vector>

#include <doctest/doctest.h>

#include <wick/core/autograd.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/layers/layers.hpp>
#include <wick/optim/sgd.hpp>

// Inference keeps a layer's filters in the kernels' layout.

namespace wick::test {
namespace {

// float64 runs on the reference kernels, which keep nothing.
void check_inference(Conv2d& conv, const Tensor& x, int64_t stride, int64_t padding) {
  const NoGrad no_grad;
  const Tensor wanted =
      conv2d(x.to(DType::float64), conv.weight.to(DType::float64), {}, stride, padding);
  const Tensor error = conv(x).to(DType::float64) - wanted;
  CHECK(sum(error * error).item() <= 1e-10 * sum(wanted * wanted).item());
}

TEST_CASE("kept filters match the reference on random shapes, as the batch changes") {
  Random random(8);
  const int threads = get_num_threads();
  for (int i = 0; i < 24; ++i) {
    set_num_threads(1 + i % 3);
    const int64_t size = i % 4 == 0 ? 1 : 3;
    const int64_t stride = i % 4 == 1 ? 2 : 1;
    const int64_t inputs = 1 + random.below(size == 1 ? 300 : 40);
    Conv2d conv(inputs, 1 + random.below(300), size,
                {.stride = stride, .padding = size / 2, .bias = false});
    const Shape image = {1, 1 + random.below(5), 5 + random.below(5), inputs};
    for (const int64_t batch : {1, 3, 1}) {
      check_inference(conv, Tensor::randn({batch, image[1], image[2], inputs}), stride, size / 2);
    }
  }
  set_num_threads(threads);
}

TEST_CASE("inference sees every kind of change to the filters") {
  for (const int64_t stride : {1, 2}) {
    Conv2d conv(16, 16, 3, {.stride = stride, .padding = 1, .bias = false});
    const Tensor x = Tensor::randn({1, 9, 9, 16});
    const auto check = [&] { check_inference(conv, x, stride, 1); };
    check();
    conv.weight.detach().copy_(randn_like(conv.weight));
    check();
    SGD sgd(conv.parameters(), {.lr = 0.1});
    sum(conv(x)).backward();
    sgd.step();
    check();
    conv.load_state_dict({{"weight", randn_like(conv.weight)}});
    check();
    const std::span<float> elements = conv.weight.detach().mutable_data<float>();
    check();
    elements[5] += 100;
    check();
  }
}

TEST_CASE("frozen filters pass the same gradient back after inference has kept them") {
  Conv2d conv(16, 16, 3, {.padding = 1, .bias = false});
  const auto gradient = [&](Tensor x) {
    sum(pow(conv(x.set_requires_grad()), 2)).backward();
    return x.grad().to_vector<float>();
  };
  const Tensor x = Tensor::randn({1, 9, 9, 16});
  const std::vector<float> wanted = gradient(x.clone());
  conv.weight.set_requires_grad(false);
  CHECK(gradient(x.clone()) == wanted);
  check_inference(conv, x, 1, 1);
}

TEST_CASE("threads may infer with one layer at once") {
  Conv2d conv(16, 16, 3, {.padding = 1, .bias = false});
  const auto infer = [&](const Tensor& x) {
    const NoGrad no_grad;
    for (int i = 0; i < 50; ++i) conv(x);
    return conv(x).to_vector<float>();
  };
  // One takes Winograd's method and one patches, so each replaces what the other has kept.
  const Tensor large = Tensor::randn({1, 9, 9, 16});
  const Tensor small = Tensor::randn({1, 4, 4, 16});
  auto other = std::async(std::launch::async, infer, large);
  const std::vector<float> own = infer(small);
  CHECK(other.get() == infer(large));
  CHECK(own == infer(small));
}

}  // namespace
}  // namespace wick::test
