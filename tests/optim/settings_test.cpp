#include <cmath>

#include <wick/tests/support/tensors.hpp>

// An optimizer's settings are part of its state.

using namespace wick;
using namespace wick::test;

namespace {

std::vector<Tensor> two_parameters() {
  return {tensor({1, -2}).set_requires_grad(), tensor({3}).set_requires_grad()};
}

void take_steps(Optimizer& optimizer, const std::vector<Tensor>& w) {
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    sum(w[0] * w[0] * w[1]).backward();
    optimizer.step();
  }
}

template <class First, class Second, class Options>
void check_resumes(const Options& options) {
  const std::vector<Tensor> w = two_parameters();
  First unbroken(w, options);
  unbroken.set_weight_decay({w[1]}, 0.5);
  take_steps(unbroken, w);

  const std::vector<Tensor> v = {w[0].detach().clone().set_requires_grad(),
                                 w[1].detach().clone().set_requires_grad()};
  Second resumed(v);
  resumed.load_state_dict(unbroken.state_dict());
  take_steps(unbroken, w);
  take_steps(resumed, v);
  CHECK_CLOSE(cat(v), cat(w), 0);
}

TEST_CASE("Muon gives the same bits when the threads share its matrices") {
  const int before = get_num_threads();
  const auto step_on = [](int threads) {
    set_num_threads(threads);
    manual_seed(1);
    std::vector<Tensor> weights;
    for (int64_t rows = 2; rows < 15; ++rows)
      weights.push_back(Tensor::randn({rows, 9}).set_requires_grad());
    for (const Tensor& weight : weights) sum(sin(weight)).backward();
    Muon(weights).step();
    return cat(weights).to_vector<float>();
  };
  CHECK(step_on(3) == step_on(1));
  set_num_threads(before);
}

}  // namespace

TEST_CASE("an optimizer that loads a state takes the same steps as the one that saved it") {
  check_resumes<Adam, Adam>(AdamOptions{0.1, 0.5, 0.7, 0.01, 0.2});
  check_resumes<AdamW, Adam>(AdamWOptions{0.1, 0.5, 0.7, 0.01, 0.2});
  check_resumes<SGD, SGD>(SGDOptions{0.01, 0.8, 0.2, true});
}

TEST_CASE("a state keeps the settings that it lacks, and one out of range changes nothing") {
  Adam adam(two_parameters(), {.lr = 0.5, .beta1 = 0.25});
  NamedTensors state = Adam(two_parameters()).state_dict();
  std::erase_if(state, [](const NamedTensor& each) { return each.name == "beta1"; });
  state.push_back({"beta1", Tensor::ones({})});
  CHECK_ERROR("beta1 must be 0 or more and below 1", adam.load_state_dict(state));
  CHECK(adam.lr() == 0.5);
  state.pop_back();
  adam.load_state_dict(state);
  CHECK(adam.lr() == 1e-3);
  CHECK(named(adam.state_dict(), "beta1").item() == 0.25);
}

TEST_CASE("a setting outside its domain is named") {
  CHECK_ERROR("eps", Adam(two_parameters(), {.eps = INFINITY}));
  CHECK_ERROR("momentum", SGD(two_parameters(), {.momentum = NAN}));
  CHECK_ERROR("no parameters", clip_grad_norm({}, 1));
  CHECK_ERROR("learning rate", scheduled_lr(Schedule::cosine, -1, 0, 1));
}
