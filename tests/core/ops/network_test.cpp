#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

TEST_CASE("matmul and linear multiply matrices") {
  const Tensor a = counting({2, 3});
  CHECK_CLOSE(matmul(a, counting({3, 2})), tensor({10, 13, 28, 40}, Shape{2, 2}));
  CHECK_CLOSE(linear(a, a, tensor({100, 200})), {105, 214, 114, 250});
  CHECK_CLOSE(linear(counting({3}), a), tensor({5, 14}));
  CHECK_SHAPE(linear(randn({4, 5, 3}), a), {4, 5, 2});
  CHECK_CLOSE(matmul(randn({2, 0}), randn({0, 1})), {0, 0});
  CHECK_ERROR("[2, 3] and [2, 3]", matmul(a, a));
  CHECK_ERROR("input [2]", linear(randn({2}), a));
  CHECK_ERROR("bias [3]", linear(a, a, randn({3})));
}

TEST_CASE("conv2d correlates images (N, H, W, C) with filters (O, I, R, S)") {
  const Tensor image = counting({1, 3, 3, 1});
  const Tensor filter = tensor({1, 2, 3, 4}, Shape{1, 1, 2, 2});
  CHECK_CLOSE(conv2d(image, filter), tensor({27, 37, 57, 67}, Shape{1, 2, 2, 1}));
  CHECK_CLOSE(conv2d(image, filter, tensor({0.5}), 2, 1), {0.5, 11.5, 30.5, 67.5});
  CHECK_CLOSE(conv2d(counting({1, 1, 2, 2}), counting({2, 2, 1, 2})), {13, 37});

  CHECK_ERROR("(N, H, W, C)", conv2d(randn({1, 3, 8, 8}), randn({4, 3, 3, 3})));
  CHECK_ERROR("4×4 window", conv2d(image, randn({1, 1, 4, 4})));
  CHECK_ERROR("stride 0", conv2d(image, filter, {}, 0));
  CHECK_ERROR("padding -1", conv2d(image, filter, {}, 1, -1));
  CHECK_ERROR("bias [2]", conv2d(image, filter, randn({2})));
}

TEST_CASE("a grouped convolution is one for each group of channels") {
  const Tensor x = randn({2, 5, 4, 6});
  const Tensor weight = randn({9, 2, 3, 3});
  std::vector<Tensor> parts;
  parts.reserve(3);
  for (int g = 0; g < 3; ++g)
    parts.push_back(conv2d(chunk(x, 3, 3)[g], chunk(weight, 3)[g], {}, 2, 1));
  CHECK_CLOSE(conv2d(x, weight, {}, 2, 1, 3), cat(parts, 3));

  CHECK_ERROR("C = 2", conv2d(x, weight));
  CHECK_ERROR("C = 18", conv2d(x, weight, {}, 1, 0, 9));
  CHECK_ERROR("into 2 groups", conv2d(x, randn({9, 3, 3, 3}), {}, 1, 0, 2));
  CHECK_ERROR("into 0 groups", conv2d(x, weight, {}, 1, 0, 0));
  CHECK_ERROR("into 4 groups", Conv2d(6, 8, 3, {.groups = 4}));
  CHECK_ERROR("into 3 groups", Conv2d(6, 8, 3, {.groups = 3}));
}

TEST_CASE("a strided convolution of 32×31 has an input gradient of 32×31") {
  const Tensor x = randn({1, 32, 31, 1}).set_requires_grad();
  const Tensor y = conv2d(x, tensor(Values(9, 1), Shape{1, 1, 3, 3}), {}, 2, 1);
  CHECK_SHAPE(y, {1, 16, 16, 1});
  sum(y).backward();
  CHECK_SHAPE(x.grad(), {1, 32, 31, 1});

  // Two windows cover each odd row and column, apart from the last row.
  Values windows;
  for (int h = 0; h < 32; ++h) {
    for (int w = 0; w < 31; ++w) windows.push_back((h < 31 ? 1 + h % 2 : 1) * (1 + w % 2));
  }
  CHECK_CLOSE(x.grad(), windows);
}

TEST_CASE("convolutions of random geometry have the right shape and gradients") {
  Random random(3);
  manual_seed(3);
  for (int trial = 0; trial < 40; ++trial) {
    const auto up_to = [&](int64_t most) { return 1 + random.below(most); };
    const Tensor weight = randn({up_to(3), up_to(3), up_to(4), up_to(4)});
    const Tensor x = randn({up_to(2), 3 + up_to(4), 3 + up_to(4), weight.size(1)});
    const int64_t stride = up_to(3);
    const int64_t padding = random.below(4);
    INFO(
        fmt::format("{} by {}, stride {}, padding {}", x.shape(), weight.shape(), stride, padding));
    const auto convolve = [&](const auto& t) { return conv2d(t[0], t[1], {}, stride, padding); };
    const auto fits = [&](int axis) {
      return (x.size(axis) + 2 * padding - weight.size(axis + 1)) / stride + 1;
    };
    CHECK_SHAPE(convolve(std::vector{x, weight}), {x.size(0), fits(1), fits(2), weight.size(0)});
    CHECK_GRADIENTS(convolve, {x, weight}, {.max_elements = 6});
  }
}

TEST_CASE("pooling takes each window's largest or mean") {
  const Tensor image = counting({1, 3, 4, 1});
  CHECK_CLOSE(max_pool2d(image, 2), tensor({5, 7}, Shape{1, 1, 2, 1}));
  CHECK_CLOSE(avg_pool2d(image, 2, 1), {2.5, 3.5, 4.5, 6.5, 7.5, 8.5});
  // Padding never wins a maximum, and counts as zero in a mean.
  CHECK_CLOSE(max_pool2d(-1 - image, 3, 2, 1), {-1, -2, -5, -6});
  CHECK_CLOSE(avg_pool2d(image, 3, 3, 1), {10.0 / 9, 18.0 / 9});
  CHECK_CLOSE(max_pool2d(tensor({1, NAN, 3, 2}, Shape{1, 2, 2, 1}), 2), Values{NAN});

  const Tensor tied = leaf({1, 7, 7, 7}, Shape{1, 2, 2, 1});
  max_pool2d(tied, 2).backward();
  CHECK_CLOSE(tied.grad(), {0, 1, 0, 0});

  CHECK_ERROR("does not fit", max_pool2d(image, 4));
  CHECK_ERROR("half", avg_pool2d(image, 2, 1, 2));
  CHECK_ERROR("max_pool2d", max_pool2d(image, 0));
  CHECK_ERROR("(N, H, W, C)", max_pool2d(randn({4, 4}), 2));
}

TEST_CASE("softmax works along any axis, on large and masked logits") {
  const Tensor x = tensor({1, 2, 3, 1001, 1002, 1003}, Shape{2, 3});
  CHECK_CLOSE(log_softmax(x), {-2.407606, -1.407606, -0.407606, -2.407606, -1.407606, -0.407606});
  CHECK_CLOSE(softmax(x, 0), {0, 0, 0, 1, 1, 1});

  const Tensor masked = leaf({0, -INFINITY, 0});
  softmax(masked).backward(tensor({1, 0, 0}));
  CHECK_CLOSE(masked.grad(), {0.25, 0, -0.25});
}

TEST_CASE("cross-entropy is the batch's mean, and survives huge logits") {
  const Tensor logits = leaf({1, 2, 3, 0, 0, 0}, Shape{2, 3});
  const Tensor loss = cross_entropy(logits, indices({2, 0}));
  (loss * 2).backward();
  CHECK_CLOSE(loss, Values{(0.407606 + 1.098612) / 2});
  CHECK_CLOSE(logits.grad(), {0.090031, 0.244728, -0.334759, -2.0 / 3, 1.0 / 3, 1.0 / 3});

  CHECK_CLOSE(cross_entropy(tensor({1e8, 1e8}, Shape{1, 2}), indices({0})), Values{0.693147});
  CHECK_CLOSE(cross_entropy(tensor({-1e4, 1e4}, Shape{1, 2}), indices({0})), Values{2e4});
  CHECK_CLOSE(cross_entropy(tensor({0, NAN}, Shape{1, 2}), indices({0})), Values{NAN});
}

TEST_CASE("a label outside the classes is an error that names it") {
  const Tensor logits = randn({2, 3});
  CHECK_ERROR("label 3", cross_entropy(logits, indices({0, 3})).item());
  CHECK_ERROR("label -1", cross_entropy(logits, indices({-1, 0})).item());
  CHECK_ERROR("labels [3]", cross_entropy(logits, indices({0, 1, 2})));
  CHECK_ERROR("int64", cross_entropy(logits, tensor({0, 1})));
}

TEST_CASE("binary cross-entropy gives PyTorch's value, however large the logits") {
  CHECK_CLOSE(
      binary_cross_entropy_with_logits(tensor({-200, -1.5, 0.75, 200}), tensor({0, 1, 0.25, 1})),
      {0.66269607});
  CHECK_ERROR("[2, 1]", binary_cross_entropy_with_logits(randn({2, 1}), randn({2})));
}

TEST_CASE("mean squared error refuses to broadcast") {
  CHECK(mse_loss(tensor({1, 2}), tensor({2, 5})).item() == 5);
  CHECK_ERROR("[2, 1]", mse_loss(randn({2, 1}), randn({2})));
}
