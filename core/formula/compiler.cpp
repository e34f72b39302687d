#include <cmath>
#include <map>

#include <wick/core/formula/expression.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/core/require.hpp>

namespace wick::formula {
namespace {

constexpr size_t max_instructions = 4096;
constexpr int max_whole_power = 16;

// baseⁿ for n ≠ 0, by repeated squaring.
int whole_power(Graph& graph, int base, int n) {
  if (n < 0) {
    return graph.apply(Primitive::divide, {graph.constant(1), whole_power(graph, base, -n)});
  }
  if (n == 1) return base;
  const int half = whole_power(graph, base, n / 2);
  const int square = graph.apply(Primitive::multiply, {half, half});
  return n % 2 == 0 ? square : graph.apply(Primitive::multiply, {square, base});
}

// Rebuilds the outputs with multiplications for small whole powers, which pow() takes dozens of
// times as long over. This comes after differentiation, since 3x² is shorter than the product rule.
std::vector<int> expand_powers(Graph& graph, std::vector<int> outputs) {
  std::map<int, int> rebuilt;
  for (const int id : graph.needed_for(outputs)) {
    Graph::Node node = graph.node(id);
    rebuilt[id] = id;
    if (node.kind != Graph::Node::Kind::operation) continue;
    for (int& operand : node.operands) operand = rebuilt.at(operand);
    const double n = graph.constant_value(node.operands[1]).value_or(0);
    const bool small_and_whole = n != 0 && n == std::round(n) && std::abs(n) <= max_whole_power;
    rebuilt[id] = node.primitive == Primitive::power && small_and_whole
                      ? whole_power(graph, node.operands[0], static_cast<int>(n))
                      : graph.apply(node.primitive, node.operands);
  }
  for (int& id : outputs) id = rebuilt.at(id);
  return outputs;
}

// Gives a register to each node that the outputs need.
Program emit(Graph& graph, int inputs, const std::vector<int>& wanted) {
  const std::vector<int> outputs = expand_powers(graph, wanted);
  const std::vector<int> needed = graph.needed_for(outputs);
  Program program;
  program.inputs = inputs;
  std::map<int, int> registers;
  for (int i = 0; i < inputs; ++i) registers[graph.input(i)] = i;
  for (const int id : needed) {
    if (const auto value = graph.constant_value(id)) {
      registers[id] = program.registers();
      program.constants.push_back(*value);
    }
  }
  for (const int id : needed) {
    Graph::Node node = graph.node(id);
    if (node.kind != Graph::Node::Kind::operation) continue;
    for (int& operand : node.operands) operand = registers.at(operand);
    registers[id] = program.registers();
    program.instructions.push_back({node.primitive, node.operands});
  }
  for (const int id : outputs) program.outputs.push_back(registers.at(id));

  require(program.instructions.size() <= max_instructions,
          "the formula or its gradient takes {} steps to compute, and the limit is {}. Shorten it.",
          program.instructions.size(), max_instructions);
  return program;
}

// `variables` are the function's inputs, in order.
std::shared_ptr<const Function> compile_function(const Definition& definition,
                                                 const std::vector<std::string>& variables) {
  const int count = static_cast<int>(variables.size());
  Graph graph;
  Graph::Scope scope;
  for (int i = 0; i < count; ++i) scope[variables[i]] = graph.input(i);
  const int dy = graph.input(count);
  for (const Declaration& each : definition.constants) {
    scope[each.name] = graph.constant(each.initial);
  }
  for (const auto& [name, value] : definition.subexpressions) scope[name] = graph.add(value, scope);
  const int y = graph.add(definition.body, scope);

  auto function = std::make_shared<Function>();
  function->value = emit(graph, count, {y});
  std::vector<int> gradients;
  for (int i = 0; i < count; ++i) {
    gradients.push_back(graph.derivative(y, graph.input(i), dy));
    function->gradient.push_back(emit(graph, count + 1, {gradients.back()}));
  }
  function->gradients = emit(graph, count + 1, gradients);
  return function;
}

}  // namespace

std::shared_ptr<const Function> compile(std::string_view expression,
                                        const std::vector<std::string>& variables) {
  Definition definition;
  definition.body = parse_expression(expression, variables);
  return compile_function(definition, variables);
}

std::shared_ptr<const Function> compile(const Definition& definition) {
  std::vector<std::string> variables = {"x"};
  for (const Declaration& parameter : definition.parameters) variables.push_back(parameter.name);
  return compile_function(definition, variables);
}

}  // namespace wick::formula
