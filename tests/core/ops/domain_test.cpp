#include <cmath>
#include <string>
#include <vector>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

TEST_CASE("an empty argument is called empty, and not misshapen") {
  const Tensor images = randn({0, 4, 4, 3});
  const Tensor rows = randn({0, 3});
  CHECK_ERROR("conv2d: the input is empty", conv2d(images, randn({2, 3, 3, 3})));
  CHECK_ERROR("conv2d: the weight is empty", conv2d(randn({1, 4, 4, 3}), randn({0, 3, 3, 3})));
  CHECK_ERROR("max_pool2d: the input is empty", max_pool2d(images, 2));
  CHECK_ERROR("batch_norm: the input is empty", BatchNorm2d(3)(images));
  CHECK_ERROR("cross_entropy: the input is empty", cross_entropy(rows, indices({})));
  CHECK_ERROR("mse_loss: the prediction is empty", mse_loss(rows, rows));
  CHECK_ERROR("mean: the input is empty", mean(rows, 0));
  CHECK_ERROR("var: the input is empty", var(rows));
  CHECK_ERROR("layer_norm: the sizes [] are empty", layer_norm(rows, {}));
  CHECK_ERROR("is empty", max(rows));
  CHECK_ERROR("kaiming_normal_: the weight is empty", init::kaiming_normal_(rows));

  // These have a meaning.
  CHECK_SHAPE(mean(rows, 1), {0});
  CHECK(mse_loss(rows, rows, {Reduction::sum}).item() == 0);
}

TEST_CASE("an argument outside a function's domain is named") {
  const Tensor p = Tensor::from({0, 1});
  CHECK_ERROR("prediction holds 1.5, which is outside", binary_cross_entropy(p * 1.5, p));
  CHECK_ERROR("target holds -1, which is outside", binary_cross_entropy(p, p - 1));
  CHECK(binary_cross_entropy(p, p).item() == 0);
  CHECK_ERROR("the window's size, 0,", avg_pool2d(randn({1, 4, 4, 3}), 0));
  BatchNorm2d norm(3);
  norm.momentum = 2;
  CHECK_ERROR("momentum 2", norm(Tensor::ones({4, 3})));

  const Tensor weight = randn({2, 3});
  CHECK_ERROR("xavier_uniform_: the gain -1", init::xavier_uniform_(weight, -1));
  CHECK_ERROR("not finite", init::uniform_(weight, 0, INFINITY));
  CHECK_ERROR("not finite", init::normal_(weight, NAN));
  CHECK_ERROR("fan_in, 0,", default_initial({2}, 0));
}

TEST_CASE("gradcheck blames the element that is outside the domain, and passes nothing empty") {
  const auto logarithm = [](const std::vector<Tensor>& x) { return log(x[0]); };
  const auto verdict = [&](double x) { return gradcheck(logarithm, {tensor({2, x})}).message; };
  CHECK(verdict(-1) ==
        "output [1] is not finite but NaN: an argument is outside the function's domain");
  CHECK(verdict(0).starts_with("argument 0, index [1]"));
  const auto masked = [](const std::vector<Tensor>& x) {
    return where(indices({1, 0}), x[0], -INFINITY);
  };
  CHECK_GRADIENTS(masked, {randn({2, 2})});
  CHECK_ERROR("argument 0 is empty", gradcheck(logarithm, {randn({0, 2})}));
}
