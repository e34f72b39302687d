#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <wick/apps/export/export.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/observer.hpp>

// What a forward pass did, as a graph in PyTorch's and ONNX's terms.

namespace wick::apps::exporting {

constexpr int absent = -1;                // in place of a node, for an optional input
constexpr int64_t at_length = INT64_MIN;  // in place of a slice's stop, for the sequence's length

// One tensor, and the operation that made it.
struct Node {
  // A row of the table in operations.cpp, or one of these, which have no inputs:
  //
  //   input      state (a tensor of the state_dict)      constant      full (of its "value")
  std::string operation;
  std::vector<int> inputs = {};  // earlier nodes
  std::vector<Attribute> attributes = {};
  std::optional<Formula> formula = {};  // a copy of the attribute, which outlives the call

  Shape shape = {};  // in a finished trace, −k stands for k times the batch size
  DType dtype = DType::float32;
  bool is_channels_first = false;  // wick had these images as (N, H, W, C)

  Tensor elements = {};    // of state or a constant
  std::string name = {};   // likewise; most constants have none
  std::string layer = {};  // the path of the Conv2d, Linear or the like whose operation this is
  bool is_needed = false;  // for the output
  std::set<size_t> by_length =
      {};  // the axes whose size is also multiplied by the sequence's length

  // Such as "3 * N * T", with these names for the batch size and the length.
  std::string size_text(size_t axis, const std::string& batch, const std::string& length) const;

  // Null if the node has no such attribute of that type.
  template <class T>
  const T* find(std::string_view key) const {
    const auto found = std::ranges::find(attributes, key, &Attribute::name);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->value);
  }
  int64_t integer(std::string_view key) const { return *find<int64_t>(key); }
  double number(std::string_view key) const { return *find<double>(key); }
  const Shape& list(std::string_view key) const { return *find<Shape>(key); }
};

// A call of a module that is made of other modules or of several operations.
struct ModuleCall {
  std::string path;  // such as "layer1.0"
  int input, output;
};

struct Trace {
  std::vector<Node> nodes;  // the first is the input
  int output = 0;
  std::vector<ModuleCall> calls;

  int add(Node node);
  // The same for a node in wick's terms. Images stay (N, C, H, W) from one convolution to the next,
  // and are permuted back only for an operation that depends on the order of their elements.
  int add_in_layout(Node node);
  // The node with its channels first, if it has four axes.
  int channels_first(int id);
  int channels_last(int id);
};

Trace trace_forward(Module& network, const ExportOptions& options);

// A node's shape as `reshape` takes it, with −1 for the size that depends on the input's.
// Nothing if several do.
std::optional<Shape> with_free_size(const Node& node);

// An operation that can be exported.
struct Exportable {
  // How it depends on the order of its input's axes.
  enum class Kind {
    elementwise,
    on_images,   // it wants the channels first
    along_axis,  // which is its "axis"
    reduction,   // over its "axes"
    other,
  };

  std::string_view name;
  Kind kind;
  // The type of ONNX node. Where that needs more than the inputs, onnx.cpp has a case for it.
  std::string_view onnx;
  // {a} to {e} are the inputs, and {inputs} is all of them. A name such as {stride} is an
  // attribute of the operation's Call, or else python_operations.cpp has a case for it.
  std::string_view python;
  std::string_view python_layer = {};  // the constructor of the nn.Module that does it
};

// Any other name is an Error.
const Exportable& exportable(std::string_view name);

// The writers, which return the contents of a file.
std::string python_source(const Trace& trace, Module& network, const ExportOptions& options);
std::string onnx_model(const Trace& trace, Module& network, const ExportOptions& options);

// Any text, in quotes that both Python and JSON read.
std::string string_literal(std::string_view text);

}  // namespace wick::apps::exporting
