#include <algorithm>
#include <cmath>
#include <ostream>
#include <span>
#include <unordered_map>

#include <wick/core/graph.hpp>
#include <wick/core/indexing.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/inspect/support.hpp>

// A tensor as text: its elements, or the graph behind it for Graphviz.

namespace wick {
namespace {

constexpr int64_t most_elements_shown = 1000;
constexpr int64_t edge_elements = 3;
constexpr int64_t line_width = 80;

// One notation for all, so that the points line up: whole numbers, four decimals, or exponents.
std::vector<std::string> format_alike(const std::vector<double>& values) {
  bool whole = true;
  double largest = 0;
  double smallest = 1;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    whole = whole && value == std::trunc(value);
    largest = std::max(largest, std::abs(value));
    smallest = std::min(smallest, std::abs(value));
  }
  std::vector<std::string> texts;
  for (double value : values) {
    if (std::isnan(value) || value == 0) value = std::abs(value);  // their signs mean nothing
    if (largest >= 1e8 || smallest < 1e-4) {
      texts.push_back(fmt::format("{:.4e}", value));
    } else {
      texts.push_back(fmt::format("{:.{}f}", value, whole ? 0 : 4));
    }
  }
  return texts;
}

// Lays the elements out in nested brackets, as NumPy does.
class TensorPrinter {
 public:
  explicit TensorPrinter(const Tensor& x) : shape_(x.shape()), shown_(x.shape()) {
    if (x.numel() > most_elements_shown) {
      for (int64_t& size : shown_) size = std::min(size, 2 * edge_elements);
    }
    texts_ = inspect::with_elements(x, [&](auto elements) { return format_shown(elements); });
    for (const std::string& text : texts_) width_ = std::max(width_, std::ssize(text));
  }

  std::string print(int64_t axis = 0) {
    const int64_t axes = std::ssize(shape_);
    if (axis == axes) return fmt::format("{:>{}}", texts_[next_++], width_);

    // Rows wrap, each row starts a line, and a blank line parts larger blocks.
    const bool is_row = axis == axes - 1;
    const int64_t per_line = is_row ? std::max<int64_t>((line_width - axes) / (width_ + 2), 1) : 1;
    const std::string line_break = (axis < axes - 2 ? ",\n\n" : ",\n") + std::string(axis + 1, ' ');
    std::string text = "[";
    for (int64_t i = 0; i < shown_[axis]; ++i) {
      const std::string separator = i % per_line == 0 ? line_break : ", ";
      if (i == edge_elements && shown_[axis] < shape_[axis]) text += separator + "...";
      if (i > 0) text += separator;
      text += print(axis + 1);
    }
    return text + "]";
  }

 private:
  template <class T>
  std::vector<std::string> format_shown(std::span<const T> elements) const {
    const Shape strides = strides_of(shape_);
    std::vector<double> reals;
    std::vector<std::string> integers;  // which a double might round
    for_each_index(shown_, [&](Shape index) {
      for (size_t axis = 0; axis < index.size(); ++axis) {
        if (index[axis] >= edge_elements) index[axis] += shape_[axis] - shown_[axis];
      }
      if constexpr (std::is_integral_v<T>) {
        integers.push_back(std::to_string(elements[offset_of(index, strides)]));
      } else {
        reals.push_back(elements[offset_of(index, strides)]);
      }
    });
    return std::is_integral_v<T> ? integers : format_alike(reals);
  }

  Shape shape_, shown_;
  std::vector<std::string> texts_;
  std::ptrdiff_t width_ = 0;
  size_t next_ = 0;
};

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

std::string to_string(const Tensor& x) {
  if (!x.defined()) return "undefined";
  std::string facts = fmt::format("{} {}", to_string(x.dtype()), x.shape());
  if (!x.device().is_cpu()) facts += " on " + to_string(x.device());
  if (x.state().producer) {
    facts += ", from " + printable(x.state().producer->name);
  } else if (x.requires_grad()) {
    facts += ", requires grad";
  }
  return fmt::format("{}  ({})", x.numel() > 0 ? TensorPrinter(x).print() : "[]", facts);
}

std::ostream& operator<<(std::ostream& stream, const Tensor& x) { return stream << to_string(x); }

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
