#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <wick/core/formula.hpp>
#include <wick/core/random.hpp>

// The functions that Ramachandran, Zoph and Le (2017) searched. A core unit is b(u₁(p), u₂(q)), of
// two unary functions and a binary one. The first unit reads x, and a second reads x or the first.

namespace wick::apps::search {

// One function of the space, as the option that it takes at each decision:
//
//   u₁ u₂ b                 the first unit
//   p u₁ q u₂ b             the second, if any; p and q are 0 for x and 1 for the first unit
using Choices = std::vector<int64_t>;

struct Decoded {
  Formula formula;
  std::set<std::string> components;  // the names of those that the formula holds
};

class Space {
 public:
  explicit Space(int64_t units);

  // How many options each decision has.
  const std::vector<int64_t>& options() const { return options_; }
  Choices sample(Random& random) const;

 private:
  std::vector<int64_t> options_;
};

Decoded decode(const Choices& choices);

// What a function's values say of it before any training.

struct Screening {
  enum class Kind { trainable, constant, linear, not_finite };

  Kind kind = Kind::trainable;
  // The same for all spellings of a trainable function, such as x*sigmoid(x) and sigmoid(x)*x.
  std::string fingerprint = {};
};

// Parameters learn, so a function is judged with each of them moved a little, too. That makes βx
// another function than x, and keeps max(x, βx), which is linear only where it starts.
Screening screen(const Formula& formula);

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

// "controller", "evolution" or "random"
std::unique_ptr<Strategy> make_strategy(const std::string& name, const Space& space, uint64_t seed);

}  // namespace wick::apps::search
