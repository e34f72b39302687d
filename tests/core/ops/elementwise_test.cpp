#include <functional>
#include <numbers>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

namespace {

Shape random_shape(Random& random) {
  Shape shape(random.below(5));
  for (int64_t& size : shape) size = 1 + random.below(4);
  return shape;
}

// Some of its sizes made 1, and some leading axes dropped.
Shape shrunk(Shape shape, Random& random) {
  for (int64_t& size : shape) size = random.below(3) == 0 ? 1 : size;
  shape.erase(shape.begin(), shape.begin() + random.below(std::ssize(shape) + 1) / 2);
  return shape;
}

// Where element `at` of an array of the shape `whole` comes from, in one broadcast from `part`.
int64_t source_of(int64_t at, const Shape& whole, const Shape& part) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= part.size(); ++back) {
    const int64_t size = part[part.size() - back];
    if (size > 1) source += at % size * stride;
    stride *= size;
    at /= whole[whole.size() - back];
  }
  return source;
}

// Long enough that the fast kernels use both whole vectors and a remainder.
void check_formula(const char* text, double x, double value, double slope) {
  INFO(text, " at ", x);
  const Tensor input = leaf(Values(37, x));
  const Tensor y = activation(input, Formula(text));
  sum(y).backward();
  CHECK_CLOSE(y, Values(37, value));
  CHECK_CLOSE(input.grad(), Values(37, slope));
}

}  // namespace

TEST_CASE("arithmetic takes tensors and numbers on either side") {
  const Tensor a = tensor({1, -2, 4});
  const Tensor b = tensor({2, 2, -1});
  CHECK_CLOSE(a + b, {3, 0, 3});
  CHECK_CLOSE(a - b, {-1, -4, 5});
  CHECK_CLOSE(a * b, {2, -4, -4});
  CHECK_CLOSE(a / b, {0.5, -1, -4});
  CHECK_CLOSE((a + 1) * 2 - 3, {1, -5, 7});
  CHECK_CLOSE(3 - 2 * (1 + a), {-1, 5, -7});
  CHECK_CLOSE(4 / a + a / 4, {4.25, -2.5, 2});
  CHECK_CLOSE(-a, {-1, 2, -4});
  CHECK_CLOSE(pow(a, b), {1, 4, 0.25});
  CHECK_CLOSE(minimum(a, b), {1, -2, -1});
  CHECK_CLOSE(maximum(a, b), {2, 2, 4});
  CHECK_CLOSE(clamp(a, -1, 2), {1, -1, 2});
  CHECK_CLOSE(clamp(a, 0, INFINITY), {1, 0, 4});
  CHECK((Tensor::ones({}, DType::float64, device) * 0.1).item() == 0.1);
}

TEST_CASE("each function has its value") {
  const Tensor x = tensor({0.5, 2});
  CHECK_CLOSE(abs(x - 1), {0.5, 1});
  CHECK_CLOSE(relu(x - 1), {0, 1});
  CHECK_CLOSE(sqrt(x), {0.707107, 1.414214});
  CHECK_CLOSE(exp(x), {1.648721, 7.389056});
  CHECK_CLOSE(log(x), {-0.693147, 0.693147});
  CHECK_CLOSE(log1p(x), {0.405465, 1.098612});
  CHECK_CLOSE(sin(x), {0.479426, 0.909297});
  CHECK_CLOSE(cos(x), {0.877583, -0.416147});
  CHECK_CLOSE(tanh(x), {0.462117, 0.964028});
  CHECK_CLOSE(erf(x), {0.520500, 0.995322});
  CHECK_CLOSE(sigmoid(x), {0.622459, 0.880797});
  CHECK_CLOSE(softplus(x), {0.974077, 2.126928});
}

TEST_CASE("the kernels get a formula's awkward points right") {
  check_formula("sigmoid", -200, 0, 0);
  check_formula("sigmoid", 200, 1, 0);
  check_formula("silu", -200, 0, 0);
  check_formula("silu", 200, 200, 1);
  check_formula("softplus", 100, 100, 1);
  check_formula("softplus", 0, std::numbers::ln2, 0.5);
  check_formula("softplus", -100, 0, 0);
  check_formula("mish", 200, 200, 1);
  check_formula("gelu", -200, 0, 0);
  check_formula("elu", 200, 200, 1);
  check_formula("relu", 0, 0, 0);
  check_formula("sinc(x)", 0, 1, 0);
  check_formula("if(x > 0, log(x), x)", -1, -1, 1);
  check_formula("sqrt(relu(x))", -1, 0, 0);
  check_formula("x^2", -2, 4, -4);
  check_formula("x^3", -2, -8, 12);
  check_formula("x*tanh(log(1 + exp(x)))", 89, 89, NAN);
  check_formula("x", 2, 2, 1);
  check_formula("5", 2, 5, 0);
}

TEST_CASE("NaN comes through every function, so that divergence shows") {
  const Tensor nan = tensor(Values(37, NAN));
  const Tensor zero = zeros_like(nan);
  for (const Tensor& y : {relu(nan), abs(nan), sigmoid(nan), softplus(nan), tanh(nan), exp(nan),
                          erf(nan), clamp(nan, 0, 1), maximum(nan, zero), maximum(zero, nan),
                          minimum(nan, zero), minimum(zero, nan)}) {
    CHECK_CLOSE(y, nan);
  }
}

TEST_CASE("at a tie, maximum and minimum give each side half") {
  for (const auto function : {maximum, minimum}) {
    const Tensor a = leaf({1});
    const Tensor b = leaf({1});
    function(a, b).backward();
    CHECK(a.grad().item() == 0.5);
    CHECK(b.grad().item() == 0.5);
  }
}

TEST_CASE("pow has a gradient at negative bases and at zero") {
  const Tensor x = leaf({-2, -2, 0, 0});
  const Tensor y = pow(x, tensor({2, 3, 2, 0}));
  sum(y).backward();
  CHECK_CLOSE(y, {4, -8, 0, 1});
  CHECK_CLOSE(x.grad(), {-4, 12, 0, 0});
}

TEST_CASE("random shapes broadcast as in NumPy, forward and backward") {
  Random random(1);
  manual_seed(1);
  for (int trial = 0; trial < 100; ++trial) {
    const Shape whole = random_shape(random);
    const Tensor a = randn(shrunk(whole, random));
    const Tensor b = randn(shrunk(whole, random));
    INFO(fmt::format("{} with {}", a.shape(), b.shape()));
    const Tensor y = a - b;
    CHECK(y.dim() == std::max(a.dim(), b.dim()));

    const Values from_a = values_of(a);
    const Values from_b = values_of(b);
    Values expected;
    for (int64_t i = 0; i < numel(whole); ++i) {
      expected.push_back(from_a[source_of(i, whole, a.shape())] -
                         from_b[source_of(i, whole, b.shape())]);
    }
    CHECK_CLOSE(broadcast_to(y, whole), expected);
    CHECK_GRADIENTS([](const auto& t) { return t[0] * t[1] + t[0]; }, {a, b}, {.max_elements = 8});
  }
}

TEST_CASE("empty tensors broadcast, and give gradients of zero") {
  const Tensor row = leaf({1, 2, 3});
  const Tensor y = randn({0, 3}) * row;
  CHECK_SHAPE(y, {0, 3});
  CHECK(sum(y).item() == 0);
  sum(y).backward();
  CHECK_CLOSE(row.grad(), {0, 0, 0});
}

TEST_CASE("operands that do not fit are an error") {
  const Tensor x = randn({2, 3});
  CHECK_ERROR("add: the shapes [2, 3] and [2]", x + randn({2}));
  CHECK_ERROR("float64", x * randn({3}, DType::float64));
  CHECK_ERROR("int64", exp(indices({1})));
  CHECK_ERROR("undefined", x + Tensor());
  CHECK_ERROR("clamp", clamp(x, 1, 0));
  CHECK_ERROR("prelu", activation(x, Formula("prelu")));
}
