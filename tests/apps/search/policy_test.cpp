#include <cmath>

#include <doctest/doctest.h>

#include <wick/apps/experiment/search/policy.hpp>
#include <wick/core/gradcheck.hpp>

namespace wick::apps::search {
namespace {

Tensor column(const std::vector<double>& values) {
  return Tensor::from(values, Shape{std::ssize(values), 1});
}

TEST_CASE("an LSTM step follows its equations") {
  LstmCell cell(1, 1);
  cell.to(DType::float64);
  cell.load_state_dict({{"weight_ih", column({1, 2, 3, 4})},
                        {"weight_hh", column({-1, 1, -2, 2})},
                        {"bias", Tensor::from({0.5, 0.0, 0.0, -1.0})}});
  const auto [h, c] = cell.step(column({0.5}), {column({0.25}), column({-2})});
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  const double memory = logistic(1.25) * -2 + logistic(0.75) * std::tanh(1.0);
  CHECK(c.item() == doctest::Approx(memory));
  CHECK(h.item() == doctest::Approx(logistic(1.5) * std::tanh(memory)));
}

TEST_CASE("the LSTM passes a gradient check through three steps") {
  manual_seed(1);
  LstmCell cell(3, 4);
  cell.to(DType::float64);
  NamedTensors leaves = cell.named_parameters();
  const auto leaf = [&](const char* name, const Shape& shape) {
    leaves.push_back({name, Tensor::randn(shape, DType::float64).set_requires_grad()});
    return leaves.back().tensor;
  };
  const Tensor x = leaf("x", {2, 9});
  const LstmCell::State start{leaf("h", {2, 4}), leaf("c", {2, 4})};
  const GradcheckResult result = gradcheck_in_place(
      [&] {
        LstmCell::State state = start;
        for (int t = 0; t < 3; ++t) state = cell.step(slice(x, 1, 3 * t, 3 * t + 3), state);
        return cat({state.h, state.c});
      },
      leaves);
  CHECK_MESSAGE(result.passed, result.message);
  CHECK(result.checked == 16 * (3 + 4 + 1) + 18 + 8 + 8);
}

TEST_CASE("the PPO loss clips a ratio only where that is the worse for it") {
  // Each ratio meets a positive and a negative advantage.
  const Tensor ratio = column({0.5, 1.1, 1.5, 0.5, 1.1, 1.5});
  const Tensor advantage = column({1, 1, 1, -2, -2, -2});
  const Tensor old = Tensor::full({6, 1}, -3, DType::float64);
  const auto loss = [&](const std::vector<Tensor>& in) { return ppo_loss(in[0], old, in[1], 0.2); };

  const Tensor now = (old + log(ratio)).set_requires_grad();
  CHECK(loss({now, advantage}).item() ==
        doctest::Approx(-(0.5 + 1.1 + 1.2 - 2 * (0.8 + 1.1 + 1.5)) / 6));
  loss({now, advantage}).backward();
  const std::vector<double> expected{-0.5, -1.1, 0, 0, 2.2, 3};
  for (size_t i = 0; i < expected.size(); ++i) {
    CHECK(now.grad().to_vector<double>()[i] == doctest::Approx(expected[i] / 6));
  }

  const GradcheckResult result = gradcheck(loss, {now, advantage});
  CHECK_MESSAGE(result.passed, result.message);
  CHECK(result.checked == 12);
}

TEST_CASE("the PPO loss and the entropy pass a gradient check through the whole policy") {
  manual_seed(2);
  const Policy policy(Space(2), 3);
  Random random(2);
  const std::vector<Choices> batch = policy.sample(4, random);
  const Tensor old = policy.likelihood(batch).log_probability.detach() +
                     0.3 * Tensor::randn({4, 8}, DType::float64);
  const GradcheckResult result = gradcheck_in_place(
      [&] {
        const auto [log_probability, entropy] = policy.likelihood(batch);
        return ppo_loss(log_probability, old, column({1, -1, 2, -0.5}), 0.2) - mean(entropy);
      },
      policy.named_parameters(), {.max_elements = 12});
  CHECK_MESSAGE(result.passed, result.message);
  CHECK(result.checked > 250);
}

TEST_CASE("the policy draws each option as often as its probability says") {
  manual_seed(3);
  const Policy policy(Space(1), 4);
  Random random(3);
  std::vector<double> counts(25);
  for (const Choices& choices : policy.sample(20'000, random)) ++counts.at(choices[0]);
  for (int64_t option = 0; option < 25; ++option) {
    const Tensor log_p = policy.likelihood({{option, 0, 0}}).log_probability;
    const double expected = 20'000 * std::exp(log_p.to_vector<double>()[0]);
    CHECK(std::abs(counts[option] - expected) < 4 * std::sqrt(expected));
  }
}

}  // namespace
}  // namespace wick::apps::search
