#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <wick/core/formula/primitives.hpp>
#include <wick/core/formula/syntax.hpp>

// The names that a formula can call. Letter case does not matter.

namespace wick::formula {

// A primitive, a built-in activation, or a row of the tables in functions.cpp.
struct Callable {
  struct Parameter {
    std::string name;
    std::optional<Expression> fallback;  // its default, if it has one
  };

  std::string name;
  std::vector<Parameter> parameters;
  std::string formula;  // in the parameters, and empty for a primitive
  // Only another spelling, as pow(a, b) is of a^b. The parser puts the formula in the call's place.
  bool is_spelling = false;

  Expression body() const;
  // Such as "elu(x, alpha=1)".
  std::string usage() const;
};

std::optional<Callable> find_callable(std::string_view name);

// One of the primitives that are written as calls, such as max(a, b).
std::optional<Primitive> find_primitive(std::string_view name);

// All but the built-ins and the other spellings.
std::vector<std::string> function_names();

}  // namespace wick::formula
