#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include <wick/apps/export/onnx_graph.hpp>
#include <wick/apps/export/trace.hpp>
#include <wick/core/formula/program.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>

// A trace's operations as ONNX nodes.

namespace wick::apps::exporting {
namespace {

using Names = std::vector<std::string>;
using Integers = std::vector<int64_t>;

// The primitives that ONNX lacks. The plain spellings would cancel near 0, or in erfc's tail.
const std::map<std::string_view, std::string_view> spelled_out = {
    {"log1p", "if(abs(a) < 0.01, a*(1 - a*(1/2 - a*(1/3 - a*(1/4 - a*(1/5 - a/6))))), log(1 + a))"},
    {"expm1", "if(abs(a) < 0.01, a*(1 + a/2*(1 + a/3*(1 + a/4*(1 + a/5)))), exp(a) - 1)"},
    {"erfc",
     "if(a < 2, 1 - erf(a), exp(-a*a)/sqrt(pi)/(a + 0.5/(a + 1/(a + 1.5/(a + 2/(a + 2.5/(a + "
     "3/(a + 3.5/(a + 4/(a + 1))))))))))"},
    {"sinc", "if(abs(a) <= 0, 1, sin(a)/a)"},
    {"rsqrt", "1/sqrt(a)"},
    {"detach", "a"}};

std::string run_program(OnnxGraph& graph, const formula::Program& program, Names registers,
                        DType dtype);

std::string run_primitive(OnnxGraph& graph, std::string_view name, const Names& operands,
                          DType dtype) {
  if (const auto found = spelled_out.find(name); found != spelled_out.end()) {
    return run_program(graph, formula::compile(found->second, {"a"})->value, operands, dtype);
  }
  if (name.starts_with("if_")) {
    const std::string holds =
        graph.node(name == "if_less" ? "Less" : "LessOrEqual", {operands[0], operands[1]});
    return graph.node("Where", {holds, operands[2], operands[3]});
  }
  // ONNX's name is wick's with a capital, and for arithmetic, its first three letters.
  const bool is_cut = operands.size() == 2 || name == "negate";
  std::string type(name.substr(0, is_cut ? 3 : name.size()));
  type[0] = static_cast<char>(std::toupper(type[0]));
  return graph.node(type, operands);
}

std::string run_program(OnnxGraph& graph, const formula::Program& program, Names registers,
                        DType dtype) {
  for (const double constant : program.constants)
    registers.push_back(graph.constant(constant, dtype));
  for (const auto& [primitive, operands] : program.instructions) {
    const formula::Rule& rule = formula::rule_of(primitive);
    Names names;
    for (const int i : std::span(operands).first(rule.operands)) names.push_back(registers[i]);
    registers.push_back(run_primitive(graph, rule.name, names, dtype));
  }
  return registers[program.outputs[0]];
}

class OnnxWriter {
 public:
  explicit OnnxWriter(const Trace& trace) : trace_(trace) {
    for (const Node& node : trace.nodes) {
      Names inputs;
      for (const int id : node.inputs) inputs.push_back(id == absent ? "" : names_[id]);
      names_.push_back(node.is_needed ? write(node, inputs) : "");
    }
    graph.output(names_[trace.output], trace.nodes[trace.output]);
  }

  OnnxGraph graph;

 private:
  const Node& input_of(const Node& node, int i) const { return trace_.nodes[node.inputs[i]]; }

  std::string write(const Node& node, Names inputs) {
    const std::string& name = node.operation;
    if (name == "input") return graph.input(node);
    if (name == "state" || name == "constant") return graph.constant(node.elements, node.name);
    if (name == "full") {
      return graph.node("Expand", {graph.constant(node.number("value"), node.dtype), sizes(node)});
    }
    if (name == "log1p" || name == "rsqrt") return run_primitive(graph, name, inputs, node.dtype);
    if (name == "activation") return activation(node, inputs);
    if (name == "scaled_dot_product_attention") return attention(node, inputs);
    if (name == "rms_norm") return rms_norm(node, inputs);
    if (name == "rotary_positions") return rotary_positions(node, inputs[0]);
    if (name == "linear") {
      const std::string y = graph.node("MatMul", {inputs[0], swap_axes(inputs[1], 2, 0, 1)});
      return inputs[2].empty() ? y : graph.node("Add", {y, inputs[2]});
    }
    if (name == "transpose") {
      return swap_axes(inputs[0], node.shape.size(), node.list("axes")[0], node.list("axes")[1]);
    }
    if (name == "not_equal") return graph.node("Not", {graph.node("Equal", inputs)});

    const std::vector<Attribute> attributes = arrange(node, inputs);
    while (inputs.back().empty()) inputs.pop_back();
    return graph.node(exportable(name).onnx, inputs, attributes);
  }

  // For an operation that is one node of ONNX: makes the inputs that node's, and returns the rest.
  std::vector<Attribute> arrange(const Node& node, Names& inputs) {
    const std::string& name = node.operation;
    const Exportable::Kind kind = exportable(name).kind;
    const auto repeated = [&](const char* key, size_t times = 1) {
      return Integers(times, node.integer(key));
    };
    if (name == "to") return {{"to", onnx_type(node.dtype)}};
    if (name == "permute") return {{"perm", node.list("axes")}};
    if (name == "batch_norm") return {{"epsilon", node.number("eps")}};
    if (name.ends_with("2d")) {
      std::vector<Attribute> window = {{"strides", repeated("stride", 2)},
                                       {"pads", repeated("padding", 4)}};
      window.push_back(name == "conv2d" ? Attribute{"group", node.integer("groups")}
                                        : Attribute{"kernel_shape", repeated("size", 2)});
      if (name == "avg_pool2d") window.push_back({"count_include_pad", int64_t{1}});
      return window;
    }
    if (name == "layer_norm") {
      if (inputs[1].empty())
        inputs[1] = graph.constant(Tensor::ones(node.list("sizes"), node.dtype));
      return {{"axis", -std::ssize(node.list("sizes"))}, {"epsilon", node.number("eps")}};
    }
    if (kind == Exportable::Kind::reduction) {
      inputs = {cast(inputs[0], input_of(node, 0).dtype, node.dtype),
                graph.integers(node.list("axes"))};
      return {{"keepdims", node.integer("keepdim")}};
    }
    if (name == "slice") {
      const auto vector = [&](const char* key) {
        return node.integer(key) == at_length ? size_of(names_[0], 1)
                                              : graph.integers(repeated(key));
      };
      inputs = {inputs[0], vector("start"), vector("stop"), vector("axis"), vector("step")};
      return {};
    }
    if (kind == Exportable::Kind::along_axis) return {{"axis", node.integer("axis")}};

    if (name == "embedding") std::swap(inputs[0], inputs[1]);
    if (name == "where") inputs = {to_bool(inputs[2]), inputs[0], inputs[1]};
    if (name == "broadcast_to") inputs.push_back(sizes(node));
    if (name == "reshape") {
      const std::optional<Shape> shape = with_free_size(node);
      inputs.push_back(shape ? graph.integers(*shape) : sizes(node));
    }
    if (name == "downsample") {
      const Names halving = slicing(inputs[0], {0, 0}, {INT64_MAX, INT64_MAX}, {2, 3}, {2, 2});
      inputs = {graph.node("Slice", halving),
                graph.integers({0, 0, 0, 0, 0, node.shape[1] / 2, 0, 0})};
    }
    return {};
  }

  Names slicing(const std::string& x, const Integers& starts, const Integers& stops,
                const Integers& axes, const Integers& steps) {
    return {x, graph.integers(starts), graph.integers(stops), graph.integers(axes),
            graph.integers(steps)};
  }

  // A vector of one number. The axis is not −1.
  std::string size_of(const std::string& x, int64_t axis) {
    return graph.node("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
  }

  // A vector of the node's sizes.
  std::string sizes(const Node& node) {
    Names each;
    for (size_t axis = 0; axis < node.shape.size(); ++axis) {
      std::string size = graph.integers({std::abs(node.shape[axis])});
      if (node.shape[axis] < 0) size = graph.node("Mul", {size, size_of(names_[0], 0)});
      if (node.by_length.contains(axis)) size = graph.node("Mul", {size, size_of(names_[0], 1)});
      each.push_back(size);
    }
    return each.empty() ? graph.integers({}) : graph.node("Concat", each, {{"axis", int64_t{0}}});
  }

  std::string compute(std::string_view expression, const Names& values, DType dtype) {
    Names variables = {"a", "b", "c"};
    variables.resize(values.size());
    return run_program(graph, formula::compile(expression, variables)->value, values, dtype);
  }

  std::string rms_norm(const Node& node, const Names& inputs) {
    Integers axes(node.list("sizes").size());
    std::iota(axes.begin(), axes.end(), -std::ssize(axes));
    const std::string squares = graph.node("Mul", {inputs[0], inputs[0]});
    const std::string mean = graph.node("ReduceMean", {squares, graph.integers(axes)});
    const std::string eps = graph.constant(node.number("eps"), node.dtype);
    const std::string y = compute("a/sqrt(b + c)", {inputs[0], mean, eps}, node.dtype);
    return inputs[1].empty() ? y : graph.node("Mul", {y, inputs[1]});
  }

  std::string rotary_positions(const Node& node, const std::string& x) {
    const int64_t half = node.shape.back() / 2;
    const auto number = [&](double value) { return graph.constant(value, node.dtype); };
    const std::string length =
        cast(graph.node("Squeeze", {size_of(x, -2)}), DType::int64, node.dtype);
    const std::string counts = graph.node("Range", {number(0), length, number(1)});
    const Tensor frequencies = pow(1e4, arange(half).to(node.dtype) / -half);
    const std::string angles = compute(
        "(a + b)*c",
        {graph.node("Unsqueeze", {counts, graph.integers({1})}),
         graph.constant(Tensor::from(Integers{node.integer("first_position")}).to(node.dtype)),
         graph.constant(frequencies)},
        node.dtype);
    const std::string a = graph.node("Slice", slicing(x, {0}, {half}, {-1}, {1}));
    const std::string b = graph.node("Slice", slicing(x, {half}, {2 * half}, {-1}, {1}));
    return graph.node("Concat",
                      {compute("a*cos(c) - b*sin(c)", {a, b, angles}, node.dtype),
                       compute("b*cos(c) + a*sin(c)", {a, b, angles}, node.dtype)},
                      {{"axis", int64_t{-1}}});
  }

  std::string cast(const std::string& x, DType from, DType to) {
    return from == to ? x : graph.node("Cast", {x}, {{"to", onnx_type(to)}});
  }

  std::string to_bool(const std::string& x) { return graph.node("Cast", {x}, {{"to", onnx_bool}}); }

  std::string swap_axes(const std::string& x, size_t count, int64_t a, int64_t b) {
    Integers order(count);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[a], order[b]);
    return graph.node("Transpose", {x}, {{"perm", order}});
  }

  std::string activation(const Node& node, const Names& inputs) {
    const formula::Program& program = node.formula->function()->value;
    const std::string y = run_program(graph, program, inputs, node.dtype);
    const bool has_shape = program.reads(0) && input_of(node, 0).shape == node.shape;
    return has_shape ? y : graph.node("Expand", {y, sizes(node)});
  }

  // softmax(scale·query keyᵀ + bias) value, where the bias is −∞ for a key that is hidden
  std::string attention(const Node& node, const Names& inputs) {
    const Shape& query = input_of(node, 0).shape;
    const Shape& key = input_of(node, 1).shape;
    const int64_t last = std::ssize(key) - 1;
    const double scale =
        node.find<double>("scale") ? node.number("scale") : 1 / std::sqrt(query.back());
    std::string scores =
        graph.node("MatMul", {graph.node("Mul", {inputs[0], graph.constant(scale, node.dtype)}),
                              swap_axes(inputs[1], key.size(), last - 1, last)});
    if (node.integer("is_causal") != 0) {
      const std::string square = graph.node("Shape", {scores}, {{"start", int64_t{-2}}});
      const std::string hidden =
          graph.node("Expand", {graph.constant(-INFINITY, node.dtype), square});
      scores = graph.node("Add",
                          {scores, graph.node("Trilu", {hidden, graph.constant(1, DType::int64)})});
    }
    if (inputs[3].empty())
      return graph.node("MatMul", {graph.node("Softmax", {scores}), inputs[2]});

    const std::string never = graph.constant(-INFINITY, node.dtype);
    scores = is_floating(input_of(node, 3).dtype)
                 ? graph.node("Add", {scores, cast(inputs[3], input_of(node, 3).dtype, node.dtype)})
                 : graph.node("Where", {to_bool(inputs[3]), scores, never});
    const std::string sees_none =
        graph.node("Equal", {graph.node("ReduceMax", {scores, graph.integers({-1})}), never});
    const std::string weights = graph.node(
        "Where", {sees_none, graph.constant(0, node.dtype), graph.node("Softmax", {scores})});
    return graph.node("MatMul", {weights, inputs[2]});
  }

  const Trace& trace_;
  Names names_;  // of each node's value
};

}  // namespace

std::string onnx_model(const Trace& trace, Module& network, const ExportOptions& options) {
  const Names& classes = options.classes;
  Metadata metadata = network.metadata;
  Names literals(classes.size());
  std::ranges::transform(classes, literals.begin(), string_literal);
  if (!classes.empty()) metadata["classes"] = fmt::format("[{}]", fmt::join(literals, ", "));
  return OnnxWriter(trace).graph.model(metadata);
}

}  // namespace wick::apps::exporting
