#include <cmath>

#include <wick/apps/experiment/search/policy.hpp>
#include <wick/core/autograd.hpp>
#include <wick/layers/init.hpp>

namespace wick::apps::search {

LstmCell::LstmCell(int64_t input_size, int64_t hidden_size) {
  const int64_t gates = 4 * hidden_size;
  weight_ih = register_parameter("weight_ih", default_initial({gates, input_size}, hidden_size));
  weight_hh = register_parameter("weight_hh", default_initial({gates, hidden_size}, hidden_size));
  bias = register_parameter("bias", default_initial({gates}, hidden_size));
}

// i, f, g, o = x W_ihᵀ + h W_hhᵀ + b       the input, forget, cell and output gates
// c′ = σ(f)·c + σ(i)·tanh(g)
// h′ = σ(o)·tanh(c′)
LstmCell::State LstmCell::step(const Tensor& x, const State& previous) const {
  const Tensor gates = linear(x, weight_ih, bias) + linear(previous.h, weight_hh);
  const int64_t size = previous.h.size(1);
  const auto gate = [&](int64_t k) { return slice(gates, 1, k * size, (k + 1) * size); };
  const Tensor c = sigmoid(gate(1)) * previous.c + sigmoid(gate(0)) * tanh(gate(2));
  return {sigmoid(gate(3)) * tanh(c), c};
}

Policy::Policy(const Space& space, int64_t hidden_size)
    : hidden_size_(hidden_size), cell_(add<LstmCell>("cell", hidden_size, hidden_size)) {
  for (const int64_t options : space.options()) {
    const std::string decision = std::to_string(heads_.size());
    heads_.push_back(&add<Linear>("head" + decision, hidden_size, options));
    if (heads_.size() == space.options().size()) break;
    embeddings_.push_back(
        register_parameter("embedding" + decision, Tensor::randn({options, hidden_size})));
  }
  to(DType::float64);
}

Policy::Likelihood Policy::unroll(int64_t count, const Chooser& choose) const {
  Tensor input = Tensor::zeros({count, hidden_size_}, DType::float64);
  LstmCell::State state{input, input};
  std::vector<Tensor> log_probabilities;
  std::vector<Tensor> entropies;
  for (size_t decision = 0; decision < heads_.size(); ++decision) {
    state = cell_.step(input, state);
    const Tensor log_p = log_softmax(heads_[decision]->forward(state.h));  // (N, options)

    const int64_t options = log_p.size(1);
    std::vector<int64_t> chosen(count);
    std::vector<double> one_hot(count * options);
    for (int64_t n = 0; n < count; ++n) {
      chosen[n] = choose(n, decision, log_p.data<double>().subspan(n * options, options));
      one_hot[n * options + chosen[n]] = 1;
    }
    log_probabilities.push_back(sum(log_p * Tensor::from(one_hot, log_p.shape()), {1}, true));
    entropies.push_back(-sum(exp(log_p) * log_p, {1}, true));
    if (decision < embeddings_.size()) {
      input = embedding(Tensor::from(chosen), embeddings_[decision]);
    }
  }
  return {cat(log_probabilities, 1), cat(entropies, 1)};
}

std::vector<Choices> Policy::sample(int64_t count, Random& random) const {
  const NoGrad no_grad;
  std::vector<Choices> batch(count);
  unroll(count, [&](int64_t n, size_t, std::span<const double> log_p) {
    // The options share [0, 1) by their probabilities, and a random point picks one.
    double point = random.uniform();
    int64_t option = 0;
    for (; option + 1 < std::ssize(log_p); ++option) {
      point -= std::exp(log_p[option]);
      if (point < 0) break;
    }
    batch[n].push_back(option);
    return option;
  });
  return batch;
}

Policy::Likelihood Policy::likelihood(const std::vector<Choices>& batch) const {
  return unroll(std::ssize(batch), [&](int64_t n, size_t decision, std::span<const double>) {
    return batch[n][decision];
  });
}

Tensor ppo_loss(const Tensor& log_probability, const Tensor& old_log_probability,
                const Tensor& advantage, double clip) {
  const Tensor ratio = exp(log_probability - old_log_probability);
  return -mean(minimum(ratio * advantage, clamp(ratio, 1 - clip, 1 + clip) * advantage));
}

}  // namespace wick::apps::search
