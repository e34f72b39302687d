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
  SUBCASE("Nesterov's momentum") {
    CHECK_CLOSE(
        five_steps(SGD({x}, {.lr = 0.02, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true})),
        {0.3089355, -0.8056717});
  }
  SUBCASE("AdamW") { CHECK_CLOSE(five_steps(AdamW({x}, {.lr = 0.1})), {0.5162481, -0.9918889}); }
  SUBCASE("AdamW with more decay") {
    CHECK_CLOSE(five_steps(AdamW({x}, {.lr = 0.1, .weight_decay = 0.3})), {0.4164667, -0.8981593});
  }
  SUBCASE("Adam with every option") {
    CHECK_CLOSE(five_steps(Adam(
                    {x}, {.lr = 0.1, .beta1 = 0.5, .beta2 = 0.8, .eps = 0.1, .weight_decay = 0.3})),
                {0.5583391, -0.9773754});
  }
}

TEST_CASE("Adam survives gradients whose squares overflow, as PyTorch's does") {
  const Tensor x = leaf(Values(40, 1));
  const auto ten_of = [](const Values& values) { return cat(std::vector(10, tensor(values))); };
  Adam adam({x});
  step_on(adam, x * ten_of({3e19, 1e20, 1e25, 1e10}));
  for (int step = 1; step < 4; ++step) step_on(adam, x);
  CHECK_CLOSE(x, ten_of({0.9973877, 0.9973877, 1, 0.9973877}), 1e-6);
}

TEST_CASE("a parameter that is frozen after the forward pass does not move") {
  const Tensor a = leaf({1});
  Tensor b = leaf({4});
  SGD sgd({a, b}, {.lr = 0.1});
  const Tensor loss = a * b;
  b.set_requires_grad(false);
  step_on(sgd, loss);
  CHECK_CLOSE(cat({a, b}), {0.6, 4});
}

TEST_CASE("clip_grad_norm scales all the gradients together, and only down") {
  const Tensor a = leaf({0, 0});
  const Tensor b = leaf({0});
  CHECK(clip_grad_norm({a, b}, 1).item() == 0);
  (sum(a * tensor({3, 4})) + b * 12).backward();
  CHECK_CLOSE(clip_grad_norm({a, b}, INFINITY), Values{13});
  CHECK_CLOSE(clip_grad_norm({a, b, a, leaf({1})}, 1.3), Values{13});
  CHECK_CLOSE(cat({a.grad(), b.grad()}), {0.3, 0.4, 1.2});
  CHECK_ERROR("clip_grad_norm", clip_grad_norm({a}, -1));
}

TEST_CASE("loading a state restores the rate, if it has one") {
  const Tensor x = leaf({1});
  NamedTensors state = SGD({x}, {.lr = 0.25}).state_dict();
  SGD sgd({x});
  sgd.load_state_dict(state);
  CHECK(sgd.lr() == 0.25);
  step_on(sgd, x);
  CHECK(x.item() == 0.75);
  std::erase_if(state, [](const NamedTensor& each) { return each.name == "lr"; });
  sgd.set_lr(2);
  sgd.load_state_dict(state);
  CHECK(sgd.lr() == 2);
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
  CHECK_ERROR("nesterov", SGD({x}, {.nesterov = true}));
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
  CHECK(scheduled_lr(Schedule::constant, 2, 0, 100, 2.5) == Approx(0.8));
  CHECK(scheduled_lr(Schedule::constant, 2, 2, 100, 2.5) == 2);
  CHECK(scheduled_lr(Schedule::cosine, 2, 25, 100, 52) == Approx(1.707107 / 2));
  CHECK_ERROR("warm-up", scheduled_lr(Schedule::constant, 2, 0, 100, -1));
  CHECK_ERROR("step -1", at(Schedule::cosine, -1));
}
