#include <algorithm>
#include <cmath>

#include <wick/apps/export/python.hpp>
#include <wick/core/require.hpp>

namespace wick::apps::exporting {
namespace {

template <class Range>
std::string with_commas(const Range& items) {
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string dtype_argument(DType dtype) {
  return dtype == DType::float32 ? "" : fmt::format(", dtype=torch.{}", to_string(dtype));
}

std::string python_shape(const Node& node) {
  const std::optional<Shape> free = with_free_size(node);
  if (node.operation == "reshape" && free) return free->empty() ? "()" : with_commas(*free);
  std::vector<std::string> sizes;
  sizes.reserve(node.shape.size());
  for (size_t axis = 0; axis < node.shape.size(); ++axis) {
    sizes.push_back(node.size_text(axis, "len(x)", "x.size(1)"));
  }
  return sizes.empty() ? "()" : with_commas(sizes);
}

std::string python_slice(const Node& node) {
  std::string text;
  for (int64_t axis = 0; axis < node.integer("axis"); ++axis) text += ":, ";
  text += fmt::format("{}:", node.integer("start"));
  const int64_t stop = node.integer("stop");
  if (stop != INT64_MAX) text += stop == at_length ? "x.size(1)" : fmt::to_string(stop);
  return node.integer("step") == 1 ? text : fmt::format("{}:{}", text, node.integer("step"));
}

std::string python_axes(const Node& node) {
  const std::string axes = with_commas(node.list("axes"));
  return (node.list("axes").size() == 1 ? axes : "(" + axes + ")") +
         (node.integer("keepdim") != 0 ? ", keepdim=True" : "");
}

std::string attention_options(const Trace& trace, const Node& node, const std::string& mask) {
  std::string text;
  if (node.inputs[3] != absent) {
    require(node.integer("is_causal") == 0,
            "{} with both a mask and is_causal cannot be exported, as PyTorch takes only one",
            node.operation);
    text = ", " + mask + (is_floating(trace.nodes[node.inputs[3]].dtype) ? "" : ".bool()");
  }
  if (node.integer("is_causal") != 0) text += ", is_causal=True";
  if (const auto* scale = node.find<double>("scale")) text += fmt::format(", scale={}", *scale);
  return text;
}

// Replaces each {key} of a pattern in operations.cpp.
std::string fill_in(std::string_view pattern, const Trace& trace, const Node& node,
                    const std::vector<Expression>& inputs) {
  const auto enclosed = [](const Expression& x) { return x.is_atom ? x.text : "(" + x.text + ")"; };
  const auto shape_of = [&](int input) { return trace.nodes[node.inputs[input]].shape; };
  const auto value_of = [&](std::string_view key, bool is_argument) -> std::string {
    if (const auto* integer = node.find<int64_t>(key)) return fmt::to_string(*integer);
    if (const auto* number = node.find<double>(key)) return python_number(*number, DType::float64);
    if (const auto* list = node.find<Shape>(key)) return with_commas(*list);
    if (key.size() == 1)
      return is_argument ? inputs[key[0] - 'a'].text : enclosed(inputs[key[0] - 'a']);
    if (key == "dtype") return fmt::format("torch.{}", to_string(node.dtype));
    if (key == "shape") return python_shape(node);
    if (key == "slice") return python_slice(node);
    if (key == "reduced") return python_axes(node);
    if (key == "attention") return attention_options(trace, node, enclosed(inputs[3]));
    if (key == "channels") return fmt::to_string(shape_of(0)[1]);
    if (key == "spatial") return fmt::to_string(std::max<size_t>(node.shape.size() - 2, 1));
    // These describe a layer's weight and bias.
    if (key == "out" || key == "in") return fmt::to_string(shape_of(1)[key == "in" ? 1 : 0]);
    if (key == "no_bias") return node.inputs[2] == absent ? ", bias=False" : "";
    if (key == "window") {
      const Shape s = shape_of(1);
      return s[2] == s[3] ? fmt::to_string(s[2]) : fmt::format("({}, {})", s[2], s[3]);
    }
    std::vector<std::string> texts(inputs.size());
    std::ranges::transform(inputs, texts.begin(), &Expression::text);
    return with_commas(texts);
  };

  std::string text;
  for (size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
    const size_t close = pattern.find('}');
    const std::string_view rest = pattern.substr(close + 1);
    text += pattern.substr(0, open);
    text += value_of(pattern.substr(open + 1, close - open - 1),
                     rest.starts_with(',') || rest.starts_with(')'));
    pattern = rest;
  }
  return text += pattern;
}

}  // namespace

std::string python_number(double value, DType dtype) {
  if (!is_floating(dtype)) return fmt::format("{:.0f}", value);
  if (std::isnan(value)) return "torch.nan";
  if (std::isinf(value)) return value < 0 ? "-torch.inf" : "torch.inf";
  const std::string text =
      dtype == DType::float32 ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

Expression python_operation(const Trace& trace, const Node& node,
                            const std::vector<Expression>& inputs) {
  if (node.operation == "full") {
    return {fmt::format("torch.full([{}], {}{}, device=x.device)", python_shape(node),
                        python_number(node.number("value"), node.dtype),
                        dtype_argument(node.dtype))};
  }
  if (node.operation == "constant") {
    const std::string number = python_number(node.elements.item(), node.dtype);
    return {number, number[0] != '-'};
  }
  const std::string_view pattern = exportable(node.operation).python;
  const bool is_operator = pattern.starts_with("{a} ") || pattern.starts_with('-');

  // PyTorch's operators take a bare number, and few of its functions do.
  std::vector<Expression> operands = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == absent) continue;
    const Node& input = trace.nodes[node.inputs[i]];
    const bool takes_number = (is_operator && node.operation != "matmul") ||
                              node.operation == "clamp" || (node.operation == "where" && i < 2);
    if (input.operation == "constant" && input.shape.empty() && !takes_number) {
      operands[i] = {fmt::format("torch.tensor({}{}, device=x.device)", inputs[i].text,
                                 dtype_argument(input.dtype))};
    }
  }
  return {fill_in(pattern, trace, node, operands), !is_operator};
}

bool knows_sizes(const Node& node, const Node& x) {
  const std::string& name = node.operation;
  const bool has_shape = name == "full" || name == "broadcast_to" || name == "reshape";
  const std::string slice = name == "slice" ? python_slice(node) : "";
  const auto knows = [&](const char* text, size_t axis, const char* wanted) {
    return (has_shape ? python_shape(node) : slice).find(text) == std::string::npos ||
           (axis < x.shape.size() && x.size_text(axis, "N", "T") == wanted);
  };
  return knows("len(x)", 0, "N") && knows("x.size(1)", 1, "T");
}

std::string python_layer(const Trace& trace, const Node& node) {
  std::string text = fill_in(exportable(node.operation).python_layer, trace, node, {});
  if (node.operation.ends_with("pool2d")) return text;
  for (const std::string usual :
       {", stride=1", ", padding=0", ", groups=1", ", eps=1e-05", ", momentum=0.1"}) {
    const size_t at = std::min(text.find(usual + ","), text.find(usual + ")"));
    if (at != std::string::npos) text.erase(at, usual.size());
  }
  return text;
}

std::string python_tensor(const Node& constant, size_t indent) {
  std::vector<std::string> numbers;
  for (const double value : constant.elements.to_vector<double>()) {
    numbers.push_back(python_number(value, constant.dtype));
  }
  return fmt::format("torch.tensor({}{}){}", python_list(numbers, indent),
                     dtype_argument(constant.dtype),
                     constant.shape.size() == 1 ? "" : ".view(" + python_shape(constant) + ")");
}

std::string python_zeros(const Tensor& x) {
  return fmt::format("torch.zeros({}{})", x.shape(), dtype_argument(x.dtype()));
}

std::string python_list(const std::vector<std::string>& items, size_t indent) {
  constexpr size_t width = 100;
  if (const std::string line = with_commas(items); line.size() < width / 2) return "[" + line + "]";
  std::string text = "[";
  size_t column = width;
  for (const std::string& item : items) {
    if (column + item.size() + 2 > width) {
      column = indent + 3;
      text += "\n" + std::string(column, ' ');
    }
    text += " " + item + ",";
    column += item.size() + 2;
  }
  return text + "\n" + std::string(indent, ' ') + "]";
}

}  // namespace wick::apps::exporting
