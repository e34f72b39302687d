#include <wick/tests/support/sanitized.hpp>
#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

namespace {

// x, with a gradient that is `factor` times the true one.
Tensor skewed(const Tensor& x, double factor) {
  return record("skewed", x.detach(), {x},
                [=](const Tensor& dy) { return Gradients{dy * factor}; });
}

std::string verdict(const std::function<Tensor(const Tensor&)>& f, const Values& x) {
  return gradcheck([&](const auto& a) { return f(a[0]); }, {Tensor::from(x).to(device)}).message;
}

}  // namespace

TEST_CASE("over 100 seeds, gradcheck passes outputs from 1e-6 to 1e6 and catches an error of 0.1%" *
          doctest::skip(wick::test::is_sanitized)) {
  using Function = Tensor (*)(const Tensor&, double scale);
  const std::vector<Function> functions = {
      [](const Tensor& x, double scale) { return sum(x * x) * scale; },
      [](const Tensor& x, double scale) { return sin(x) * scale; },
      [](const Tensor& x, double scale) { return tanh(x) + scale; },
      [](const Tensor& x, double scale) { return log_softmax(x) * scale; },
      [](const Tensor& x, double scale) { return log(x * x * scale) * scale; }};
  for (uint64_t seed = 0; seed < 100; ++seed) {
    manual_seed(seed);
    const Tensor x = randn({3, 4}, DType::float64);
    const double scale = std::pow(10, static_cast<double>(seed % 13) - 6);
    for (size_t i = 0; i < functions.size(); ++i) {
      INFO(fmt::format("seed {}, function {}", seed, i));
      const auto check = [&](double factor) {
        return gradcheck([&](const auto& a) { return functions[i](skewed(a[0], factor), scale); },
                         {x}, {.max_elements = 2, .seed = seed});
      };
      CHECK(check(1).message == std::string());
      CHECK_FALSE(check(1.001));
    }
  }
}

TEST_CASE("gradcheck allows for the rounding of a long sum") {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    manual_seed(seed);
    const Tensor x = randn({64, 64});
    const auto check = [&](double factor) {
      return gradcheck([&](const auto& a) { return sum(a[0] * skewed(a[0], factor)); }, {x},
                       {.max_elements = 20, .seed = seed});
    };
    CHECK(check(1).message == std::string());
    CHECK_FALSE(check(1.002));
  }
}

TEST_CASE("gradcheck passes slopes that float64 cannot show, and sees those that a long step can") {
  CHECK(verdict([](const Tensor& x) { return softmax(x); }, {50, 0, -700}).empty());
  CHECK(verdict([](const Tensor& x) { return log(1 + exp(x)); }, {-40, -30, -20, 30}).empty());
  CHECK(verdict([](const Tensor& x) { return (x + 1e6) - 1e6; }, {0.3, 1}).empty());
  CHECK(verdict([](const Tensor& x) { return log(x); }, {1e-7, 1e12}).empty());
  CHECK(verdict([](const Tensor& x) { return relu(x); }, {-0.005, 1e-7}).empty());
  CHECK_FALSE(verdict([](const Tensor& x) { return 1e9 + 1e-2 * x.detach(); }, {1}).empty());
  CHECK_FALSE(verdict([](const Tensor& x) { return exp(x) + skewed(x, 1.001); }, {-3, 30}).empty());
}

TEST_CASE("gradcheck's error is relative, so a pass never shows a large one") {
  const auto result = gradcheck([](const auto& a) { return exp(exp(a[0])); }, {tensor({6.1})});
  CHECK(result.passed);
  CHECK(result.largest_error <= 1e-5);
}

TEST_CASE("a failed gradcheck gives the value and the true derivative, or the reason why not") {
  CHECK(verdict([](const Tensor& x) { return x * x.detach(); }, {1}) ==
        "argument 0, index [0], value 1: backward gives 1, finite differences give 2");
  CHECK(verdict([](const Tensor& x) { return cat({x * 5, x * x.detach()}); }, {3}) ==
        "argument 0, index [0], value 3, output [1]: backward gives 3, finite differences give 6");
  CHECK(contains(verdict([](const Tensor& x) { return relu(x); }, {1, 0}),
                 "kink or a jump: the slope is 0 to the left and 1 to the right"));
  CHECK(contains(verdict([](const Tensor& x) { return x * (x > 1); }, {1}), "kink or a jump"));
  CHECK(contains(verdict([](const Tensor& x) { return log(x); }, {-1}), "not finite"));
  CHECK(contains(verdict([](const Tensor& x) { return x * randn_like(x); }, {1}), "random"));
}

TEST_CASE("retain_grad keeps the gradient of a result") {
  const Tensor x = leaf({1, 2});
  const Tensor h = x * 3;
  const Tensor other = x * 4;
  h.retain_grad();
  sum(h * h + h + other).backward();
  CHECK_CLOSE(h.grad(), {7, 13});
  CHECK_CLOSE(x.grad(), {25, 43});
  CHECK_FALSE(other.grad().defined());
  CHECK_ERROR("retain_grad", tensor({1}).retain_grad());
}

TEST_CASE("w = w - rate * w.grad() ends in an error that says what to write") {
  Tensor w = leaf({1});
  sum(w * w).backward();
  w = w - 0.1 * w.grad();
  sum(w * w).backward();
  CHECK_ERROR("w -= rate * w.grad()", w - 0.1 * w.grad());
}
