#include <wick/tests/support/tensors.hpp>

namespace wick::test {
namespace {

TEST_CASE("airbench's first filters leave the training images' patches uncorrelated") {
  manual_seed(0);
  const Tensor images = avg_pool2d(4 * Tensor::randn({30, 8, 9, 2}), 2, 1) + 0.5;
  const auto network = make_model({.name = "airbench8", .image_shape = {7, 8, 2}, .classes = 3});
  const auto loss = [](const Tensor& y, const Tensor& labels) { return cross_entropy(y, labels); };
  const Trainer trainer(*network, tensor_examples(images, randint(3, {30})),
                        [&](const Recipe&) { return Objective{loss}; });

  const Tensor y = reshape(conv2d(images, network->parameters().at(0)), {-1, 16});
  const Values moments = values_of(matmul(transpose(y), y) / y.size(0));
  for (int i = 0; i < 16 * 16; ++i) {
    const int gap = std::abs(i / 16 - i % 16);  // the last 8 filters are the first 8, negated
    CHECK(std::abs(moments[i] - (gap == 0 ? 1 : 0) + (gap == 8 ? 1 : 0)) < 2e-3);
  }
}

}  // namespace
}  // namespace wick::test
