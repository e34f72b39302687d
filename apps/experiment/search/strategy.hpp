#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <wick/apps/experiment/search/space.hpp>

namespace wick::apps::search {

// A way to decide which functions to try. Its seed and the scores decide all that it proposes, so
// a search resumes by playing them again.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // The functions of a batch are chosen before any has a score, so they can train in parallel.
  virtual std::vector<Choices> propose(int64_t count) = 0;
  // The last batch with its scores, in the same order. A higher score is better.
  virtual void learn(const std::vector<Choices>& batch, const std::vector<double>& scores) = 0;
};

std::unique_ptr<Strategy> make_controller(const Space& space, uint64_t seed);
std::unique_ptr<Strategy> make_evolution(const Space& space, uint64_t seed);
// "controller", "evolution" or "random"
std::unique_ptr<Strategy> make_strategy(const std::string& name, const Space& space, uint64_t seed);

}  // namespace wick::apps::search
