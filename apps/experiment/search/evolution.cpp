#include <set>
#include <utility>

#include <wick/apps/experiment/search/strategy.hpp>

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

}  // namespace

std::unique_ptr<Strategy> make_evolution(const Space& space, uint64_t seed) {
  return std::make_unique<Evolution>(space, seed);
}

}  // namespace wick::apps::search
