#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/core/formula/builtins.hpp>
#include <wick/core/formula/syntax.hpp>

namespace wick::formula {
namespace {

using Kind = Expression::Kind;

// How tightly an expression holds together, loosest first.
enum class Level { sum, product, negation, power, atom };

Level level_of(const Expression& e) {
  if (e.kind == Kind::negation) return Level::negation;
  if (e.kind != Kind::binary) return Level::atom;
  if (e.name == "^") return Level::power;
  return e.name == "*" || e.name == "/" ? Level::product : Level::sum;
}

std::string print_at_least(Level level, const Expression& e) {
  return level_of(e) >= level ? print(e) : "(" + print(e) + ")";
}

// a + (b + c) keeps its parentheses, because it rounds differently from a + b + c.
std::string print_binary(const Expression& e) {
  const auto join = [&](Level left, const std::string& sign, Level right) {
    return print_at_least(left, e.operands[0]) + sign + print_at_least(right, e.operands[1]);
  };
  if (level_of(e) == Level::sum) return join(Level::sum, " " + e.name + " ", Level::product);
  if (level_of(e) == Level::product) return join(Level::product, e.name, Level::negation);
  return join(Level::atom, e.name, Level::negation);
}

}  // namespace

std::string print(const Expression& expression) {
  const auto& [kind, name, operands, number] = expression;
  if (kind == Kind::number) return fmt::to_string(number);
  if (kind == Kind::variable) return name;
  if (kind == Kind::negation) return "-" + print_at_least(Level::power, operands[0]);
  if (kind == Kind::binary) return print_binary(expression);

  std::vector<std::string> texts;
  texts.reserve(operands.size());
  for (const Expression& operand : operands) texts.push_back(print(operand));
  if (kind == Kind::call) return fmt::format("{}({})", name, fmt::join(texts, ", "));
  return fmt::format("if({} {} {}, {}, {})", texts[0], name, texts[1], texts[2], texts[3]);
}

std::string print(const Definition& definition) {
  std::vector<std::string> declared;
  declared.reserve(definition.parameters.size());
  for (const auto& [name, initial, per_channel] : definition.parameters) {
    declared.push_back(fmt::format("{}={}{}", name, initial, per_channel ? " per channel" : ""));
  }
  for (const Declaration& constant : definition.constants) {
    declared.push_back(fmt::format("{}={} fixed", constant.name, constant.initial));
  }
  for (const auto& [name, value] : definition.subexpressions) {
    declared.push_back(name + "=" + print(value));
  }

  // A command line would take a leading minus for an option.
  std::string body = print(definition.body);
  if (body.starts_with('-') && !definition.is_gated) body = "(" + body + ")";
  if (!declared.empty()) body += fmt::format(" where {}", fmt::join(declared, ", "));
  return definition.is_gated ? "glu(" + body + ")" : body;
}

std::string shortest_spelling(const Definition& definition) {
  if (definition.builtin.empty()) return print(definition);
  for (const GatedUnit& unit : gated_units) {
    if (definition.is_gated && definition.builtin == unit.gate) return unit.name;
  }
  return definition.is_gated ? "glu(" + definition.builtin + ")" : definition.builtin;
}

}  // namespace wick::formula
