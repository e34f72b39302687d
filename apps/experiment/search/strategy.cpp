#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include <wick/apps/experiment/search/policy.hpp>
#include <wick/apps/experiment/search/space.hpp>
#include <wick/core/require.hpp>
#include <wick/optim/adam.hpp>

namespace wick::apps::search {
namespace {

// Regularised evolution (Real et al., 2019). The best of a few members has a child that differs in
// one decision, and then the oldest member dies, however good it was. So a lucky score does not
// last: a line survives only if its children do well too.
class Evolution final : public Strategy {
 public:
  Evolution(Space space, uint64_t seed) : space_(std::move(space)), random_(seed) {}

  std::vector<Choices> propose(int64_t count) override {
    std::vector<Choices> batch(count);
    for (Choices& child : batch) {
      child = population_.size() < population_size ? space_.sample(random_) : mutate(tournament());
      // Where all near relatives have been tried, go further afield.
      for (int i = 0; i < most_mutations && proposed_.contains(child); ++i) child = mutate(child);
      proposed_.insert(child);
    }
    return batch;
  }

  void learn(const std::vector<Choices>& batch, const std::vector<double>& scores) override {
    for (size_t i = 0; i < batch.size(); ++i) {
      population_.push_back({batch[i], scores[i]});
      if (population_.size() > population_size) population_.erase(population_.begin());
    }
  }

 private:
  static constexpr size_t population_size = 32;
  static constexpr int tournament_size = 8;
  static constexpr int most_mutations = 20;

  struct Member {
    Choices choices;
    double score = 0;
  };

  Choices tournament() {
    const Member* best = nullptr;
    for (int i = 0; i < tournament_size; ++i) {
      const Member& rival = population_[random_.below(std::ssize(population_))];
      if (best == nullptr || rival.score > best->score) best = &rival;
    }
    return best->choices;
  }

  Choices mutate(Choices choices) {
    const int64_t decision = random_.below(std::ssize(choices));
    const int64_t options = space_.options()[decision];
    choices[decision] = (choices[decision] + 1 + random_.below(options - 1)) % options;
    return choices;
  }

  Space space_;
  Random random_;
  std::vector<Member> population_;  // oldest first
  std::set<Choices> proposed_;
};

// The paper's strategy: a recurrent policy draws functions, and PPO makes it likelier to draw those
// that scored above a moving average.
class Controller final : public Strategy {
 public:
  Controller(const Space& space, uint64_t seed)
      : policy_(space, hidden_size),
        optimizer_(policy_.parameters(), {.lr = learning_rate}),
        random_(Random(seed).stream(1)) {}

  std::vector<Choices> propose(int64_t count) override { return policy_.sample(count, random_); }

  void learn(const std::vector<Choices>& batch, const std::vector<double>& scores) override {
    const Tensor advantage = advantage_of(rewards_for(scores));
    Tensor when_drawn;
    for (int pass = 0; pass < passes; ++pass) {
      const auto [log_probability, entropy] = policy_.likelihood(batch);
      if (pass == 0) when_drawn = log_probability.detach();
      const Tensor loss =
          ppo_loss(log_probability, when_drawn, advantage, clip) - entropy_bonus * mean(entropy);
      optimizer_.zero_grad();
      loss.backward();
      optimizer_.step();
    }
  }

 private:
  static constexpr int64_t hidden_size = 16;
  static constexpr double learning_rate = 0.02;
  static constexpr int passes = 4;  // over each batch
  static constexpr double clip = 0.2;
  static constexpr double entropy_bonus = 0.05;  // keeps it from settling on one function
  static constexpr double baseline_decay = 0.5;
  static constexpr double reward_power = 10;

  // The share of all scores so far that each one beats, to a power. The search wants the best
  // function, but with raw accuracies the controller would learn little more than to avoid
  // failures.
  Tensor rewards_for(const std::vector<double>& scores) {
    history_.insert(history_.end(), scores.begin(), scores.end());
    std::ranges::sort(history_);
    std::vector<double> beaten(scores.size());
    for (size_t i = 0; i < scores.size(); ++i) {
      beaten[i] =
          static_cast<double>(std::ranges::lower_bound(history_, scores[i]) - history_.begin());
    }
    const Tensor share = Tensor::from(beaten) / static_cast<double>(history_.size());
    return reshape(pow(share, reward_power), {-1, 1});
  }

  // How far each reward is above the moving average, scaled to about 1.
  Tensor advantage_of(const Tensor& rewards) {
    const double average = mean(rewards).item();
    const double baseline = baseline_.value_or(average);
    baseline_ = baseline_decay * baseline + (1 - baseline_decay) * average;
    const Tensor above = rewards - baseline;
    return above / (sqrt(mean(above * above)) + 1e-3);
  }

  Policy policy_;
  Adam optimizer_;
  Random random_;
  std::vector<double> history_;  // of scores, lowest first
  std::optional<double> baseline_;
};

// The baseline that the others must beat.
class RandomSearch final : public Strategy {
 public:
  RandomSearch(Space space, uint64_t seed) : space_(std::move(space)), random_(seed) {}

  std::vector<Choices> propose(int64_t count) override {
    std::vector<Choices> batch(count);
    for (Choices& choices : batch) choices = space_.sample(random_);
    return batch;
  }

  void learn(const std::vector<Choices>&, const std::vector<double>&) override {}

 private:
  Space space_;
  Random random_;
};

}  // namespace

std::unique_ptr<Strategy> make_strategy(const std::string& name, const Space& space,
                                        uint64_t seed) {
  manual_seed(seed);  // for the controller's first weights
  if (name == "controller") return std::make_unique<Controller>(space, seed);
  if (name == "evolution") return std::make_unique<Evolution>(space, seed);
  require(name == "random", "there is no strategy called \"{}\"", name);
  return std::make_unique<RandomSearch>(space, seed);
}

}  // namespace wick::apps::search
