#include <unordered_map>

#include <wick/core/graph.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/inspect/support.hpp>

namespace wick {
namespace {

// Between quotes, Graphviz reads both backslashes and HTML's entities.
std::string escape_dot(const std::string& text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
    if (c == '&') escaped += "amp;";
  }
  return escaped;
}

// A graph knows a tensor by the node that made it, and only a leaf as itself.
const void* identity_of(const Edge& edge) {
  if (edge.producer) return edge.producer.get();
  return &edge.leaf.state();
}

}  // namespace

std::string to_dot(const Tensor& result, const NamedTensors& names) {
  require(result.requires_grad(),
          "to_dot: the tensor has no graph. It depends on nothing that requires a gradient, or "
          "was computed under NoGrad.");
  std::unordered_map<const void*, std::string> labels;
  for (const auto& [name, tensor] : names) {
    const Edge edge(tensor);
    if (edge.wants_gradient()) labels.emplace(identity_of(edge), escape_dot(name) + "\\n");
  }

  // Tensors are numbered as they are found, and the list of them is the queue of those to visit.
  const Edge root(result);
  std::vector<const Edge*> found = {&root};
  std::unordered_map<const void*, size_t> numbers = {{identity_of(root), 0}};
  std::string dot =
      "digraph {\n"
      "  node [shape=box, style=\"filled,rounded\", fillcolor=gray95, fontname=Helvetica];\n";
  for (size_t i = 0; i < found.size(); ++i) {
    const Edge& edge = *found[i];
    const std::string& name = labels[identity_of(edge)];
    if (!edge.producer) {
      dot += fmt::format("  n{} [label=\"{}{}\", style=filled, fillcolor=lightblue];\n", i, name,
                         edge.shape);
      continue;
    }
    dot += fmt::format("  n{} [label=\"{}{}\\n{}\"];\n", i, name, escape_dot(edge.producer->name),
                       edge.shape);
    for (const Edge& input : edge.producer->inputs) {
      if (!input.wants_gradient()) continue;
      const auto [number, is_new] = numbers.emplace(identity_of(input), found.size());
      if (is_new) found.push_back(&input);
      dot += fmt::format("  n{} -> n{};\n", number->second, i);
    }
  }
  return dot + "}\n";
}

}  // namespace wick
