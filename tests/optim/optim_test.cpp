#include <memory>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

namespace {

void step_on(Optimizer& optimizer, const Tensor& loss) {
  optimizer.zero_grad();
  sum(loss).backward();
  optimizer.step();
}

}  // namespace

TEST_CASE("Adam's first step on a gradient of 1e-8 moves by 5e-4") {
  const Tensor x = leaf(Values(37, 0));
  Adam adam({x});
  step_on(adam, x * 1e-8);
  CHECK_CLOSE(x, Values(37, -5e-4), 1e-8);
}

TEST_CASE("Adam counts steps for each tensor, and skips one without a gradient") {
  const Tensor a = leaf({0});
  const Tensor b = leaf({0});
  const Tensor late = leaf({0});
  Adam adam({a, b, late});
  step_on(adam, a + b);
  CHECK_CLOSE(cat({a, b, late}), {-1e-3, -1e-3, 0}, 1e-8);
  step_on(adam, late);
  CHECK_CLOSE(cat({a, b, late}), {-1e-3, -1e-3, -1e-3}, 1e-8);

  adam.zero_grad();
  adam.step();
  CHECK_CLOSE(cat({a, b, late}), {-1e-3, -1e-3, -1e-3}, 1e-8);
}

TEST_CASE("five steps on x³ end where PyTorch's do") {
  const Tensor x = leaf({1, -0.5});
  const auto five_steps = [&](Optimizer&& optimizer) {
    for (int step = 0; step < 5; ++step) step_on(optimizer, x * x * x);
    return x.detach();
  };
  SUBCASE("plain SGD") { CHECK_CLOSE(five_steps(SGD({x}, {.lr = 0.02})), {0.7593087, -0.5850424}); }
  SUBCASE("SGD with momentum and decay") {
    CHECK_CLOSE(five_steps(SGD({x}, {.lr = 0.02, .momentum = 0.9, .weight_decay = 0.1})),
                {0.3683415, -0.7127343});
  }
  SUBCASE("Adam") { CHECK_CLOSE(five_steps(Adam({x}, {.lr = 0.1})), {0.5199626, -0.9952864}); }
  SUBCASE("Adam with every option") {
    CHECK_CLOSE(five_steps(Adam(
                    {x}, {.lr = 0.1, .beta1 = 0.5, .beta2 = 0.8, .eps = 0.1, .weight_decay = 0.3})),
                {0.5583391, -0.9773754});
  }
}

TEST_CASE("the rate can change, and some parameters can be spared decay") {
  const Tensor decayed = leaf({1});
  const Tensor spared = leaf({1});
  SGD sgd({decayed, spared}, {.lr = 1, .weight_decay = 0.5});
  sgd.set_weight_decay({spared}, 0);
  sgd.set_lr(0.1);
  CHECK(sgd.lr() == 0.1);
  step_on(sgd, decayed + spared);
  CHECK_CLOSE(cat({decayed, spared}), {0.85, 0.9});
  CHECK_CLOSE(decayed.grad(), Values{1});
}

TEST_CASE("an optimizer that loads another's state goes on with the same bits") {
  for (const bool adam : {true, false}) {
    const auto make = [&](const Tensor& x) -> std::unique_ptr<Optimizer> {
      if (adam) return std::make_unique<Adam>(std::vector{x});
      return std::make_unique<SGD>(std::vector{x}, SGDOptions{.momentum = 0.9});
    };
    const Tensor x = leaf({1, 2, 3});
    const auto first = make(x);
    for (int step = 0; step < 2; ++step) step_on(*first, sin(x));

    const Tensor y = leaf(values_of(x));
    const auto second = make(y);
    second->load_state_dict(first->state_dict());
    step_on(*first, x * x);
    step_on(*second, y * y);
    CHECK_CLOSE(x, y, 0);
    CHECK_ERROR("missing", second->load_state_dict({}));
  }
}

TEST_CASE("a user's optimizer needs no state") {
  struct Descent : Optimizer {
    explicit Descent(const std::vector<Tensor>& parameters) : Optimizer(parameters, 0.25, 0) {}
    void step() override {
      for (const Slot* slot : slots_with_gradients()) {
        Tensor value = slot->parameter.detach();
        value.copy_(value - lr() * slot->parameter.grad());
      }
    }
  };
  const Tensor x = leaf({1});
  Descent descent({x, leaf({5})});
  step_on(descent, x * x);
  CHECK(x.item() == 0.5);
}

TEST_CASE("a step between forward and backward is an error") {
  const Tensor x = leaf({1});
  SGD sgd({x});
  const Tensor stale = x * x;
  step_on(sgd, x);
  CHECK_ERROR("changed in place", stale.backward());
}

TEST_CASE("bad parameters and settings are errors") {
  const Tensor x = leaf({1});
  CHECK_ERROR("no parameters", Adam(std::vector<Tensor>()));
  CHECK_ERROR("twice", Adam({x, x}));
  CHECK_ERROR("leaves", Adam({x * 2}));
  CHECK_ERROR("learning rate", SGD({x}, {.lr = -1}));
  CHECK_ERROR("learning rate", SGD({x}, {.lr = NAN}));
  CHECK_ERROR("momentum", SGD({x}, {.momentum = -1}));
  CHECK_ERROR("beta", Adam({x}, {.beta2 = 1}));
  CHECK_ERROR("not one of", Adam({x}).set_weight_decay({leaf({1})}, 0));

  Linear layer(1, 1);
  Adam adam(layer.parameters());
  layer.to(DType::float64);
  CHECK_ERROR("before making the optimizer", adam.step());
}

TEST_CASE("the schedules") {
  using doctest::Approx;
  const auto at = [](Schedule schedule, int64_t step) {
    return scheduled_lr(schedule, 2, step, 100);
  };
  CHECK(at(Schedule::constant, 99) == 2);
  CHECK(at(Schedule::step, 49) == 2);
  CHECK(at(Schedule::step, 50) == Approx(0.2));
  CHECK(at(Schedule::step, 74) == Approx(0.2));
  CHECK(at(Schedule::step, 75) == Approx(0.02));
  CHECK(at(Schedule::cosine, 0) == 2);
  CHECK(at(Schedule::cosine, 25) == Approx(1.707107));
  CHECK(at(Schedule::cosine, 100) == Approx(0));
  CHECK_ERROR("step -1", at(Schedule::cosine, -1));
}
