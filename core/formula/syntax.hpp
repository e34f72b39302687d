#pragma once

#include <string>
#include <string_view>
#include <vector>

// A formula as it was written, which is what gets printed. The graph is what gets computed.

namespace wick::formula {

constexpr int max_nesting = 64;
constexpr size_t max_parameters = 16;

struct Expression {
  enum class Kind {
    number,
    variable,  // or pi
    negation,
    binary,  // `name` is + - * / or ^
    call,    // of a primitive, a built-in, or a function in functions.cpp
    choice,  // if(a < b, c, d), where `name` is the comparison
  };

  Kind kind = Kind::number;
  std::string name;
  std::vector<Expression> operands;
  double number = 0;
};

struct Declaration {
  std::string name;
  double initial = 0;
  bool per_channel = false;
};

struct Subexpression {
  std::string name;
  Expression value;
};

// [name =] body [where parameters, constants, subexpressions]
struct Definition {
  std::string name;
  std::string builtin;  // set if the body was a built-in's name, which `body` then writes out
  Expression body;
  std::vector<Declaration> parameters;
  std::vector<Declaration> constants;
  std::vector<Subexpression> subexpressions;  // each comes after those that it uses
  bool is_gated = false;                      // glu(F), where all but the name are F's
};

// A mistake throws an Error that points at its column. Files may hold names that would need quotes,
// as Formula::stored says, and parse_definition takes those too.
Definition parse_typed(std::string_view text);
Definition parse_definition(std::string_view text);
Expression parse_expression(std::string_view text, const std::vector<std::string>& variables);

// With only the parentheses that it needs to parse back to the same tree.
std::string print(const Expression& expression);
// The body and what `where` declares, without the name.
std::string print(const Definition& definition);
// The same, but a built-in goes by its name.
std::string shortest_spelling(const Definition& definition);

}  // namespace wick::formula
