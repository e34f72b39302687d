#include <algorithm>
#include <cctype>
#include <functional>

#include <wick/apps/export/python.hpp>
#include <wick/core/formula/torch.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/layers.hpp>

namespace wick::apps::exporting {
namespace {

bool is_inside(const std::string& path, const std::string& scope) {
  return !path.empty() && (scope.empty() || path.starts_with(scope + "."));
}

// How a module gets the value of a node: by calling a module inside it, or else by the operation.
struct Step {
  std::string callee;
  std::vector<int> inputs;
  int uses = 0;
};

Step step_to(const PythonNetwork& network, const std::string& scope, int id) {
  const Node& node = network.trace.nodes[id];
  Step step =
      is_inside(node.layer, scope) ? Step{node.layer, {node.inputs[0]}} : Step{"", node.inputs};
  for (auto [call, end] = network.calls.equal_range(id); call != end; ++call) {  // outermost last
    if (is_inside(call->second.path, scope)) step = {call->second.path, {call->second.input}};
  }
  return step;
}

// activation(x, formula, parameters), without an Activation layer to hold the parameters.
std::string call_activation(const PythonNetwork& network, const Node& node,
                            const std::vector<Expression>& inputs) {
  if (inputs.size() == 1) return fmt::format("{}({})", network.layer(node), inputs[0].text);
  std::vector<std::string> entries;
  for (const auto& [name, initial, per_channel] : node.formula->parameters()) {
    const Shape& shape = network.trace.nodes[node.inputs[entries.size() + 1]].shape;
    require(!per_channel || shape.size() <= 1 || (node.is_channels_first && shape.size() == 3),
            "an activation whose per-channel {} is no vector cannot be exported", name);
    entries.push_back(string_literal(name) + ": " + inputs[entries.size() + 1].text);
  }
  return fmt::format("torch.func.functional_call({}, {{{}}}, {})", network.layer(node),
                     fmt::join(entries, ", "), inputs[0].text);
}

// Adds a buffer for a constant, and returns its name.
std::string add_buffer(const PythonNetwork& network, const std::string& scope, const Node& constant,
                       int number, PythonForward& forward) {
  std::string name = constant.name.empty() ? fmt::format("constant{}", number) : constant.name;
  const NamedTensors state = network.modules.at(scope)->state_dict();
  while (network.modules.contains(scope.empty() ? name : scope + "." + name) ||
         std::ranges::count(state, name, &NamedTensor::name) > 0) {
    name += '_';
  }
  forward.constants += fmt::format(
      "        {0} = {1}\n        self.register_buffer(\"{0}\", {0}, persistent=False)\n", name,
      python_tensor(constant, 8));
  return "self." + name;
}

}  // namespace

bool is_attribute(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return std::ranges::all_of(name, is_plain) && name[0] > '9' &&
         formula::is_free_in_python(name, "Activation");
}

std::string PythonNetwork::member(const std::string& scope, const std::string& part,
                                  const char* kind) const {
  if (part == scope) return "self";
  const size_t dot = part.rfind('.');
  const std::string parent = dot == std::string::npos ? "" : part.substr(0, dot);
  const std::string name = part.substr(dot + 1);
  const std::string owner = member(scope, parent);
  if (dynamic_cast<Sequential*>(modules.at(parent))) return owner + "[" + name + "]";
  if (is_attribute(name)) return owner + "." + name;
  return fmt::format("{}.{}[{}]", owner, kind, string_literal(name));
}

std::string PythonNetwork::tensor(const std::string& scope, const std::string& path,
                                  const Tensor& x) const {
  return member(scope, path, x.state().is_parameter ? "_parameters" : "_buffers");
}

std::string PythonNetwork::layer(const Node& node) const {
  if (!node.formula) return python_layer(trace, node);
  std::string arguments;
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    if (!node.formula->parameters()[i - 1].per_channel) continue;
    const Shape& shape = trace.nodes[node.inputs[i]].shape;
    arguments = fmt::format("{}{}", shape.empty() ? 1 : shape[0],
                            node.is_channels_first || node.shape.size() == 2 ? "" : ", dim=-1");
  }
  return fmt::format("{}({})", activations.at(node.formula->text()), arguments);
}

std::optional<PythonForward> python_forward(const PythonNetwork& network, const ModuleCall& call) {
  const std::vector<Node>& nodes = network.trace.nodes;
  const std::string& scope = call.path;

  // From the output back to the input. A step comes before its inputs in this map.
  std::map<int, Step, std::greater<>> steps = {{call.output, step_to(network, scope, call.output)}};
  steps.erase(call.input);
  for (const auto& [id, step] : steps) {
    const Node& node = nodes[id];
    if (id == 0 || (node.operation == "state" && !is_inside(node.name, scope)) ||
        (step.callee.empty() && !knows_sizes(node, nodes[call.input]))) {
      return std::nullopt;
    }
    for (const int input : step.inputs) {
      if (input == absent || input == call.input) continue;
      ++steps.try_emplace(input, step_to(network, scope, input)).first->second.uses;
    }
  }

  // A value gets a variable if it is used more than once or is long.
  constexpr size_t longest_inline = 32;
  PythonForward forward;
  std::map<int, Expression> values = {{absent, {"None"}}, {call.input, {"x"}}};
  int variables = 0;
  int constants = 0;
  for (const auto& [id, step] : std::map<int, Step>(steps.begin(), steps.end())) {
    const Node& node = nodes[id];
    std::vector<Expression> inputs;
    inputs.reserve(step.inputs.size());
    for (const int input : step.inputs) inputs.push_back(values.at(input));

    Expression& value = values[id];
    if (!step.callee.empty()) {
      value.text = fmt::format("{}({})", network.member(scope, step.callee), inputs[0].text);
    } else if (node.operation == "state") {
      value.text = network.tensor(scope, node.name, node.elements);
    } else if (node.operation == "constant" && !node.shape.empty()) {
      value.text = add_buffer(network, scope, node, node.name.empty() ? ++constants : 0, forward);
    } else if (node.formula) {
      value.text = call_activation(network, node, inputs);
    } else {
      value = python_operation(network.trace, node, inputs);
    }
    forward.steps.push_back(step.callee);
    if (id != call.output && !inputs.empty() &&
        (step.uses > 1 || value.text.size() > longest_inline)) {
      forward.statements += fmt::format("        x{} = {}\n", ++variables, value.text);
      value = {fmt::format("x{}", variables)};
    }
  }
  forward.statements += fmt::format("        return {}\n", values.at(call.output).text);
  return forward;
}

}  // namespace wick::apps::exporting
