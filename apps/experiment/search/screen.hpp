#pragma once

#include <string>

#include <wick/core/formula.hpp>

// What a function's values say of it before any training.

namespace wick::apps::search {

struct Screening {
  enum class Kind { trainable, constant, linear, not_finite };

  Kind kind = Kind::trainable;
  // The same for all spellings of a trainable function, such as x*sigmoid(x) and sigmoid(x)*x.
  std::string fingerprint = {};
};

// Parameters learn, so a function is judged with each of them moved a little, too. That makes βx
// another function than x, and keeps max(x, βx), which is linear only where it starts.
Screening screen(const Formula& formula);

}  // namespace wick::apps::search
