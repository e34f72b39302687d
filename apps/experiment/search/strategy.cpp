#include <utility>

#include <wick/apps/experiment/search/strategy.hpp>
#include <wick/core/require.hpp>

namespace wick::apps::search {
namespace {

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
  if (name == "controller") return make_controller(space, seed);
  if (name == "evolution") return make_evolution(space, seed);
  require(name == "random", "there is no strategy called \"{}\"", name);
  return std::make_unique<RandomSearch>(space, seed);
}

}  // namespace wick::apps::search
