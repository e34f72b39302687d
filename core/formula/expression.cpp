#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include <wick/core/formula/expression.hpp>
#include <wick/core/formula/functions.hpp>

namespace wick::formula {
namespace {

Primitive operator_named(const std::string& sign) {
  if (sign == "+") return Primitive::add;
  if (sign == "-") return Primitive::subtract;
  if (sign == "*") return Primitive::multiply;
  return sign == "/" ? Primitive::divide : Primitive::power;
}

}  // namespace

int Graph::input(int position) {
  return intern({Node::Kind::input, static_cast<uint64_t>(position)});
}

int Graph::constant(double value) {
  return intern({Node::Kind::constant, std::bit_cast<uint64_t>(value)});
}

int Graph::apply(Primitive primitive, Operands operands, Zeros zeros) {
  // One order for a + b and b + a lets them share a node.
  const bool commutes = primitive == Primitive::add || primitive == Primitive::multiply;
  if (commutes && operands[0] > operands[1]) std::swap(operands[0], operands[1]);
  std::fill(operands.begin() + rule_of(primitive).operands, operands.end(), operands[0]);

  if (zeros == Zeros::absorb) {
    if (const auto id = absorb_zeros(primitive, operands)) return *id;
  }
  if (const auto id = fold(primitive, operands)) return *id;
  if (const auto id = simplify(primitive, operands)) return *id;
  return intern({Node::Kind::operation, 0, primitive, operands});
}

int Graph::add(const Expression& expression, const Scope& scope, Zeros zeros) {
  using Kind = Expression::Kind;
  const auto& [kind, name, children, number] = expression;
  if (kind == Kind::number) return constant(number);
  if (kind == Kind::variable) return name == "pi" ? constant(std::numbers::pi) : scope.at(name);

  Operands operands = {};
  for (size_t i = 0; i < children.size(); ++i) operands[i] = add(children[i], scope, zeros);
  if (kind == Kind::negation) return apply(Primitive::negate, operands, zeros);
  if (kind == Kind::binary) return apply(operator_named(name), operands, zeros);
  if (kind == Kind::choice) {
    if (name.starts_with('>')) std::swap(operands[0], operands[1]);
    return apply(name.ends_with('=') ? Primitive::if_less_equal : Primitive::if_less, operands);
  }
  const auto primitive = find_primitive(name);
  if (primitive && rule_of(*primitive).operands == std::ssize(children)) {
    return apply(*primitive, operands, zeros);
  }
  // Any other function is a formula. Its names stand for the arguments' nodes, so nested calls do
  // not multiply in size.
  const Callable function = find_callable(name).value();
  Scope arguments;
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const auto& [parameter, fallback] = function.parameters[i];
    arguments[parameter] = i < children.size() ? operands[i] : add(fallback.value(), {});
  }
  return add(function.body(), arguments, zeros);
}

// Forward mode: each node's tangent follows from its operands' by the rule in primitives.hpp.
int Graph::derivative(int output, int variable, int seed) {
  static const std::vector<Expression> parsed_rules = [] {
    std::vector<Expression> parsed;
    for (const Rule& rule : rules) {
      parsed.push_back(
          parse_expression(rule.derivative, {"a", "b", "c", "d", "da", "db", "dc", "dd", "y"}));
    }
    return parsed;
  }();

  const int zero = constant(0);
  std::vector<int> tangents(nodes_.size(), zero);
  tangents[variable] = seed;
  for (const int id : needed_for({output})) {
    const Node current = node(id);
    if (current.kind != Node::Kind::operation) continue;
    if (std::ranges::all_of(current.operands, [&](int o) { return tangents[o] == zero; })) continue;

    Scope scope = {{"y", id}};
    for (int i = 0; i < max_operands; ++i) {
      const std::string letter(1, "abcd"[i]);
      scope[letter] = current.operands[i];
      scope["d" + letter] = tangents[current.operands[i]];
    }
    tangents[id] = add(parsed_rules[static_cast<size_t>(current.primitive)], scope, Zeros::absorb);
  }
  return tangents[output];
}

std::optional<double> Graph::constant_value(int id) const {
  if (nodes_[id].kind != Node::Kind::constant) return std::nullopt;
  return std::bit_cast<double>(nodes_[id].payload);
}

std::vector<int> Graph::needed_for(const std::vector<int>& outputs) const {
  std::vector<bool> needed(nodes_.size());
  for (const int id : outputs) needed[id] = true;
  std::vector<int> ids;
  for (int id = static_cast<int>(nodes_.size()) - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    ids.push_back(id);
    if (nodes_[id].kind != Node::Kind::operation) continue;
    for (const int operand : nodes_[id].operands) needed[operand] = true;
  }
  std::ranges::reverse(ids);
  return ids;
}

int Graph::intern(const Node& node) {
  const auto [entry, is_new] = ids_.emplace(node, static_cast<int>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  return entry->second;
}

// 1/0 and the like stay as instructions, so that every constant is a finite float32.
std::optional<int> Graph::fold(Primitive primitive, const Operands& operands) {
  std::array<double, max_operands> values = {};
  for (int i = 0; i < max_operands; ++i) {
    const auto value = constant_value(operands[i]);
    if (!value) return std::nullopt;
    values[i] = *value;
  }
  const double result = evaluate(primitive, values[0], values[1], values[2], values[3]);
  if (std::abs(result) <= std::numeric_limits<float>::max()) return constant(result);
  return std::nullopt;
}

// Rewrites that give the same result for every operand, even NaN.
std::optional<int> Graph::simplify(Primitive primitive, const Operands& operands) {
  const auto [a, b, c, d] = operands;
  const auto left = constant_value(a);
  const auto right = constant_value(b);
  switch (primitive) {
    case Primitive::add:
      if (const auto e = negated(b)) return apply(Primitive::subtract, {a, *e});
      if (const auto e = negated(a)) return apply(Primitive::subtract, {b, *e});
      break;
    case Primitive::subtract:
      if (const auto e = negated(b)) return apply(Primitive::add, {a, *e});
      break;
    case Primitive::multiply:
      if (left == 1) return b;
      if (right == 1) return a;
      break;
    case Primitive::divide:
      if (right == 1) return a;
      break;
    case Primitive::power:
      if (right == 0) return constant(1);
      if (right == 1) return a;
      break;
    case Primitive::negate:
      return negated(a);
    case Primitive::if_less:
    case Primitive::if_less_equal:
      if (c == d) return c;
      if (left && right) return evaluate(primitive, *left, *right, 1.0, 0.0) == 1 ? c : d;
      break;
    default:
      break;
  }
  return std::nullopt;
}

std::optional<int> Graph::absorb_zeros(Primitive primitive, const Operands& operands) {
  const int a = operands[0];
  const int b = operands[1];
  if (constant_value(a) == 0) {
    if (primitive == Primitive::add) return b;
    if (primitive == Primitive::subtract) return apply(Primitive::negate, {b}, Zeros::absorb);
    if (primitive == Primitive::multiply || primitive == Primitive::divide ||
        primitive == Primitive::negate) {
      return constant(0);
    }
  }
  if (constant_value(b) == 0) {
    if (primitive == Primitive::add || primitive == Primitive::subtract) return a;
    if (primitive == Primitive::multiply) return constant(0);
  }
  return std::nullopt;
}

// e, if the node is -e.
std::optional<int> Graph::negated(int id) const {
  const Node& n = nodes_[id];
  if (n.kind != Node::Kind::operation || n.primitive != Primitive::negate) return std::nullopt;
  return n.operands[0];
}

}  // namespace wick::formula
