#pragma once

#include <cstdint>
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

}  // namespace wick::apps::search
