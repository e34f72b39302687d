#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The activations that have a name. Letter case does not matter.

namespace wick::formula {

// A built-in is nothing more than its formula.
struct Builtin {
  std::string name;
  std::string title;  // as papers print it
  std::string formula;
  std::optional<double> beta;  // of x·σ(βx) alone, and infinite if it is learned
};

// Those of Shazeer (2020), each of which is glu(gate).
struct GatedUnit {
  const char *name, *title, *gate;
};
constexpr GatedUnit gated_units[] = {
    {"swiglu", "SwiGLU", "silu"}, {"geglu", "GEGLU", "gelu"}, {"reglu", "ReGLU", "relu"}};

// Also finds aliases, such as swish, SiLU with a fixed β, such as silu1.5, and gated units.
std::optional<Builtin> find_builtin(std::string_view name);
std::vector<std::string> builtin_names();

// The candidate that `name` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest_name(std::string_view name,
                                        const std::vector<std::string>& candidates);

}  // namespace wick::formula
