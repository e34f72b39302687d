#include <cmath>
#include <limits>
#include <vector>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

TEST_CASE("sums and means go over the given axes") {
  const Tensor x = counting({2, 3, 2});
  CHECK_SHAPE(sum(x), {});
  CHECK(sum(x).item() == 66);
  CHECK(mean(x).item() == 5.5);
  CHECK_CLOSE(sum(x, {1}), tensor({6, 9, 24, 27}, Shape{2, 2}));
  CHECK_CLOSE(sum(x, {-1, 0}), tensor({14, 22, 30}));
  CHECK_CLOSE(mean(x, {0, 1}, true), tensor({5, 6}, Shape{1, 1, 2}));
  CHECK(sum(sum(x)).item() == 66);
  CHECK_ERROR("no axis 3", sum(x, {3}));
  CHECK_ERROR("twice", mean(x, {2, -1}));
}

TEST_CASE("a long float32 sum does not drift") {
  CHECK_CLOSE(mean(Tensor::full({1'000'000}, 0.1, DType::float32, device)), Values{0.1}, 1e-6);
}

TEST_CASE("argmax takes the first of the largest") {
  const Tensor found = argmax(leaf({1, 3, 3, -5, -7, -6}, Shape{2, 3}), -1);
  CHECK(found.dtype() == DType::int64);
  CHECK_FALSE(found.requires_grad());
  CHECK_CLOSE(found, {1, 0});
  CHECK_ERROR("nothing to choose", argmax(randn({2, 0}), 1));
  CHECK(argmax(indices({4, 9, 2})).item() == 1);
  CHECK_ERROR("argmax(x, -1)", argmax(randn({2, 3})));
}

TEST_CASE("reshape, transpose and broadcast_to move elements as PyTorch does") {
  const Tensor x = counting({2, 3});
  CHECK_CLOSE(reshape(x, {-1, 2}), counting({3, 2}));
  CHECK_CLOSE(transpose(x), tensor({0, 3, 1, 4, 2, 5}, Shape{3, 2}));
  CHECK_CLOSE(transpose(counting({2, 2, 2}), 0, -1), {0, 4, 2, 6, 1, 5, 3, 7});
  CHECK_CLOSE(broadcast_to(counting({2, 1}), {2, 2, 2}), {0, 0, 1, 1, 0, 0, 1, 1});
  CHECK_ERROR("[4, -1]", reshape(x, {4, -1}));
  CHECK_ERROR("reshape", reshape(x, {-1, -1}));
  CHECK_ERROR("no axis 1", transpose(counting({3})));
  CHECK_ERROR("broadcast_to", broadcast_to(x, {3}));
}

TEST_CASE("slice follows Python") {
  const Tensor x = counting({6});
  const int64_t huge = std::numeric_limits<int64_t>::max();
  CHECK_CLOSE(slice(x, 0, 1, 6, 2), {1, 3, 5});
  CHECK_CLOSE(slice(x, -1, -2, huge), {4, 5});
  CHECK_CLOSE(slice(x, 0, -huge, -4), {0, 1});
  CHECK_CLOSE(slice(x, 0, 2, huge, huge), Values{2});
  CHECK_SHAPE(slice(x, 0, 4, 2), {0});
  CHECK_CLOSE(slice(indices({7, 8, 9}), 0, 1, 3), {8, 9});
  CHECK_ERROR("step", slice(x, 0, 0, 6, 0));
}

TEST_CASE("squeeze and unsqueeze change only axes of size 1") {
  const Tensor x = counting({1, 3, 1});
  CHECK_SHAPE(squeeze(x), {3});
  CHECK_SHAPE(squeeze(x, -1), {1, 3});
  CHECK_SHAPE(squeeze(x, {0, 1}), {3, 1});
  CHECK_SHAPE(unsqueeze(counting({2, 3}), -1), {2, 3, 1});
  CHECK_SHAPE(unsqueeze(counting({2, 3}), 1), {2, 1, 3});
  CHECK_SHAPE(unsqueeze(counting({}), 0), {1});
  CHECK_ERROR("no axis 3", squeeze(x, 3));
  CHECK_ERROR("cannot gain an axis -5", unsqueeze(x, -5));
}

TEST_CASE("chunk rounds its sizes up, as PyTorch's does") {
  const std::vector<Tensor> parts = chunk(counting({2, 5}), 3, -1);
  REQUIRE(parts.size() == 3);
  CHECK_CLOSE(parts[1], tensor({2, 3, 7, 8}, Shape{2, 2}));
  CHECK_CLOSE(parts[2], tensor({4, 9}, Shape{2, 1}));
  CHECK(chunk(counting({6}), 4).size() == 3);
  CHECK(chunk(counting({0}), 2).size() == 2);
  CHECK_ERROR("must be positive", chunk(counting({6}), 0));
}

TEST_CASE("pad starts at the last axis, and crops where it is negative") {
  const Tensor x = counting({2, 2});
  CHECK_CLOSE(pad(x, {1, 0}, 9), tensor({9, 0, 1, 9, 2, 3}, Shape{2, 3}));
  CHECK_CLOSE(pad(x, {-1, 1, 1, -1}), tensor({0, 0, 1, 0}, Shape{2, 2}));
  CHECK(pad(indices({4}), {0, 2}).dtype() == DType::int64);
  Tensor unpadded = pad(x, {0, 0});
  unpadded.fill_(7);
  CHECK_CLOSE(x, {0, 1, 2, 3});
  CHECK_ERROR("not a pair", pad(x, {1}));
  CHECK_ERROR("not a pair", pad(x, {1, 1, 1, 1, 1, 1}));
  CHECK_ERROR("crops more", pad(x, {-1, -2}));
}

TEST_CASE("var divides by one less than the count, unless it is told otherwise") {
  const Tensor x = tensor({1, 2, 6, 0, 0, 3}, Shape{2, 3});
  CHECK_CLOSE(var(x), Values{5.2});
  CHECK_CLOSE(var(x, 1), {7, 3});
  CHECK_CLOSE(var(x, 0, {.correction = 0, .keepdim = true}), tensor({0.25, 1, 2.25}, Shape{1, 3}));
  CHECK_CLOSE(var(x + 10'000, 1), {7, 3});
  CHECK_ERROR("needs more values", var(counting({3, 1}), 1));
}

TEST_CASE("rsqrt and l1_loss") {
  CHECK_CLOSE(rsqrt(tensor({4, 0.25, 0})), {0.5, 2, INFINITY});
  CHECK(l1_loss(tensor({1, 5}), tensor({2, 2})).item() == 2);
  CHECK(l1_loss(tensor({1, 5}), tensor({2, 2}), {Reduction::sum}).item() == 4);
  CHECK_ERROR("the target [2]", l1_loss(counting({2, 1}), counting({2})));
}

TEST_CASE("linspace includes both ends") {
  CHECK(linspace(-3, 3, 256).dtype() == DType::float32);
  CHECK_CLOSE(linspace(1, -1, 5, DType::float32, device), {1, 0.5, 0, -0.5, -1});
  const Values exact = values_of(linspace(0.1, 0.7, 38, DType::float64, device));
  CHECK((exact.front() == 0.1 && exact.back() == 0.7));
  CHECK_CLOSE(linspace(2, 7, 1), Values{2});
  CHECK_SHAPE(linspace(2, 7, 0), {0});
  CHECK_ERROR("negative", linspace(2, 7, -1));
}

TEST_CASE("randint draws each value of its range, by the seed") {
  manual_seed(3);
  const Tensor x = randint(-1, 2, {30, 100}, device);
  CHECK(x.dtype() == DType::int64);
  for (const int value : {-1, 0, 1}) CHECK(sum(x == value).item() > 900);
  CHECK(sum((x < -1) + (x > 1)).item() == 0);
  manual_seed(3);
  CHECK_CLOSE(randint(3, {30, 100}) - 1, x);
  CHECK_ERROR("is empty", randint(0, {2}));
}

TEST_CASE("cat joins along one axis") {
  const Tensor x = counting({2, 2});
  CHECK_CLOSE(cat({x, counting({2, 1})}, -1), tensor({0, 1, 0, 2, 3, 1}, Shape{2, 3}));
  CHECK_CLOSE(cat({randn({0, 2}), x}), x);
  CHECK_ERROR("no tensors", cat({}));
  CHECK_ERROR("[2, 2] and [2, 1]", cat({x, counting({2, 1})}));
  CHECK_ERROR("[2, 2] and [4]", cat({x, counting({4})}));
  CHECK_ERROR("float64", cat({x, x.to(DType::float64)}));
}

TEST_CASE("on random shapes, rearranging can be undone and sums agree in any order") {
  Random random(2);
  manual_seed(2);
  for (int trial = 0; trial < 60; ++trial) {
    Shape shape(1 + random.below(4));
    for (int64_t& size : shape) size = 1 + random.below(4);
    const Tensor x = randn(shape);
    const int64_t a = random.below(x.dim());
    const int64_t b = random.below(x.dim());
    const int64_t cut = random.below(x.size(a) + 1);
    INFO(fmt::format("{}, axes {} and {}, cut at {}", shape, a, b, cut));

    const auto rejoin = [&](const Tensor& t) {
      return cat({slice(t, a, 0, cut), slice(t, a, cut, t.size(a))}, a);
    };
    CHECK_CLOSE(rejoin(x), x, 0);
    CHECK_CLOSE(transpose(transpose(x, a, b), b, a), x, 0);
    CHECK_CLOSE(transpose(sum(transpose(x, a, b), {b}, true), a, b), sum(x, {a}, true));
    if (a != b) CHECK_CLOSE(sum(sum(x, {a}, true), {b}, true), sum(x, {a, b}, true));
    CHECK_GRADIENTS([&](const auto& t) { return mean(transpose(rejoin(t[0]), a, b), {a}); }, {x},
                    {.max_elements = 8});
  }
}

TEST_CASE("embedding looks rows up, and adds the gradients of a repeated one") {
  const Tensor table = counting({3, 2}).set_requires_grad();
  const Tensor y = embedding(indices({2, 0, 2, 2}, Shape{2, 2}), table);
  CHECK_CLOSE(y, tensor({4, 5, 0, 1, 4, 5, 4, 5}, Shape{2, 2, 2}));
  sum(y).backward();
  CHECK_CLOSE(table.grad(), {1, 1, 0, 0, 3, 3});
  CHECK_ERROR("index 3", values_of(embedding(indices({3}), table)));
  CHECK_ERROR("index -1", values_of(embedding(indices({-1}), table)));
  CHECK_ERROR("int64", embedding(tensor({1}), table));
}

TEST_CASE("a gradient comes back in its leaf's dtype") {
  const Tensor x = leaf({1, 2});
  sum(x.to(DType::float64) * 3).backward();
  CHECK(x.grad().dtype() == DType::float32);
  CHECK_CLOSE(x.grad(), {3, 3});
  CHECK_FALSE(x.to(DType::int64).requires_grad());
}
