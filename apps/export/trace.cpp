#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>

#include <wick/apps/export/trace.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/models/training/support.hpp>

// The forward pass runs on a batch of 2 and on a batch of 3. A size that differs between the two
// traces is a multiple of the batch size, and all else must be the same. Multiples of a
// sequence's length are found likewise.

namespace wick::apps::exporting {
namespace {

template <class... Layers>
bool is_any(Module* module) {
  return (dynamic_cast<Layers*>(module) || ...);
}

std::string in_layer(const std::string& layer) { return layer.empty() ? "" : " in " + layer; }

// Follows the tensors of one forward pass.
class Recorder final : public Tracer {
 public:
  explicit Recorder(Module& network) : network_(network) {
    for (const NamedModule& each : network.named_modules()) {
      hooks_.push_back(each.module->register_forward_hook(
          [this, each](const Tensor& x, const Tensor& y) { see_module(each, x, y); }));
    }
  }

  ~Recorder() override {
    for (const HookHandle& hook : hooks_) hook.remove();
  }

  Trace run(const ExportOptions& options, int64_t batch_size, bool shorter = false) {
    const NamedTensors state = network_.state_dict();
    Shape shape = options.input_shape;
    if (shorter) --shape[0];
    shape.insert(shape.begin(), batch_size);
    const Tensor x = Tensor::zeros(shape, options.input_dtype, device_of(network_));
    remember(x, add_input(x, options.normalization), true);
    for (const auto& [name, tensor] : state) add_state(name, tensor);

    const NoGrad no_grad;
    const Tensor y = network_(x);
    trace_.output = trace_.channels_first(node_of(y));
    for (const auto& [name, tensor] : state) {
      require(trace_.nodes[node_of(tensor)].operation == "state",
              "the forward pass changes {}, which cannot be exported", name);
    }
    mark_needed();
    require(first_read_.empty(), "{}", first_read_);
    return std::move(trace_);
  }

  void see_call(const Call& call, const Tensor& output) override {
    const std::string name = std::string_view(call.name) == "clone" ? "to" : call.name;
    bool is_constant = true;
    bool varies = false;
    for (const Tensor& x : call.inputs) {
      const Known* known = x.defined() ? find(x) : nullptr;
      is_constant = is_constant && known == nullptr;
      varies = varies || (known != nullptr && known->varies);
    }
    if (is_constant &&
        (call.inputs.empty() || output.numel() == 1 || name == "to" || name == "broadcast_to")) {
      known_.erase(&output.state());  // so that it is a constant too
      return;
    }

    Node node{name, {}, call.attributes, {}, output.shape(), output.dtype()};
    for (const Tensor& x : call.inputs) node.inputs.push_back(x.defined() ? node_of(x) : absent);
    if (const auto* formula = node.find<const Formula*>("formula")) {
      node.formula = **formula;
      node.attributes.clear();
    }
    const bool is_copy = name == "to" && output.dtype() == call.inputs[0].dtype();
    remember(output, is_copy ? node.inputs[0] : trace_.add_in_layout(node), varies);

    if (const auto* training = node.find<int64_t>("training"); training && *training != 0) {
      refuse(output, name + " that trains in evaluation mode");
    }
    std::erase_if(known_, [](const auto& each) { return is_sole_owner(each.second.tensor); });
  }

  void see(const Operation& operation, Backward& /*backward*/) override {
    refuse(operation.output, "the operation " + operation.name + in_layer(operation.layer));
  }

  void see_read(const Tensor& x, const std::string& layer) override {
    if (const Known* known = find(x); known && known->varies && first_read_.empty()) {
      first_read_ = fmt::format(
          "the forward pass reads a tensor's elements{}, as item(), data() and to_vector() do, "
          "which cannot be exported. Use operations instead.",
          in_layer(layer));
    }
  }

 private:
  struct Known {
    Tensor tensor;  // held, so that no other takes its address
    uint64_t version;
    int node;
    bool varies;  // with the input or the weights
  };

  void remember(const Tensor& x, int node, bool varies) {
    known_.insert_or_assign(&x.state(), Known{x, x.state().storage->version(), node, varies});
  }

  // An error, if the output turns out to depend on x.
  void refuse(const Tensor& x, const std::string& what) {
    remember(x, trace_.add({.operation = "refused", .shape = x.shape(), .name = what}), true);
  }

  // The entry of x, or else of the latest tensor whose elements it shares.
  const Known* find(const Tensor& x) const {
    if (const auto own = known_.find(&x.state()); own != known_.end()) return &own->second;
    const Known* latest = nullptr;
    for (const auto& [state, known] : known_) {
      if (state->storage != x.state().storage) continue;
      if (!latest ||
          std::pair(known.version, known.node) > std::pair(latest->version, latest->node))
        latest = &known;
    }
    return latest;
  }

  int node_of(const Tensor& x) {
    const Known* known = find(x);
    if (!known) return add_constant(x);
    require(known->version == x.state().storage->version(),
            "a tensor {} is changed by fill_, or through another that shares its elements, which "
            "cannot be exported. Make a new tensor instead.",
            x.shape());
    if (&known->tensor.state() == &x.state()) return known->node;

    const auto add = [&](const char* operation, int input) {
      return trace_.add_in_layout(
          {.operation = operation, .inputs = {input}, .shape = x.shape(), .dtype = x.dtype()});
    };
    const int id = x.shape() == known->tensor.shape() ? known->node : add("reshape", known->node);
    return is_floating(x.dtype()) ? add("detach", id) : id;
  }

  int add_constant(const Tensor& x, const std::string& name = "") {
    const Unobserved unobserved;
    Node node{.operation = "constant", .shape = x.shape(), .dtype = x.dtype(), .name = name};
    const std::vector<double> values = x.to_vector<double>();
    const bool is_full = values.size() > 1 && name.empty() &&
                         std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
    if (is_full) {  // such as zeros_like(x), which may have the batch's size
      node.operation = "full";
      node.attributes = {{"value", values[0]}};
    } else {
      node.elements = x.to(Device::cpu()).clone();
    }
    return trace_.add(node);
  }

  void add_state(const std::string& name, const Tensor& x) {
    require(x.dtype() != DType::float64, "{} is float64. Call to(DType::float32) to export it.",
            name);
    if (known_.contains(&x.state())) return;  // tied to an earlier one
    const Node node{
        .operation = "state", .shape = x.shape(), .dtype = x.dtype(), .elements = x, .name = name};
    remember(x, trace_.add(node), true);
  }

  int add_input(const Tensor& x, const std::optional<Normalization>& normalization) {
    Node node{.operation = "input", .shape = x.shape(), .dtype = x.dtype()};
    node.is_channels_first = x.dim() == 4;
    if (node.is_channels_first) node.shape = {x.size(0), x.size(3), x.size(1), x.size(2)};
    int id = trace_.add(node);
    if (!normalization) return id;

    const auto apply = [&](const char* operation, const char* name,
                           const std::vector<double>& values) {
      require(x.dim() == 4 && x.dtype() == DType::float32 && std::ssize(values) == x.size(3),
              "a {} of {} channels does not fit {} inputs {}, as float32 images (N, H, W, C) do",
              name, values.size(), to_string(x.dtype()), x.shape());
      const Tensor by_channel = Tensor::from(values, Shape{x.size(3), 1, 1}).to(DType::float32);
      node.operation = operation;
      node.inputs = {id, add_constant(by_channel, name)};
      id = trace_.add(node);
    };
    apply("subtract", "mean", normalization->mean);
    apply("divide", "std", normalization->std);
    return id;
  }

  void see_module(const NamedModule& called, const Tensor& x, const Tensor& y) {
    const Known* input = find(x);
    const Known* output = find(y);
    if (called.name.empty() || !output) return;
    if (is_any<Activation, AvgPool2d, BatchNorm2d, Conv2d, Dropout, Embedding, LayerNorm, Linear,
               MaxPool2d, RMSNorm>(called.module)) {
      Node* node = &trace_.nodes[output->node];
      if (node->operation == "transpose") node = &trace_.nodes[node->inputs[0]];  // see layout.cpp
      node->layer = called.name;
    } else if (input && input->node < output->node) {
      trace_.calls.push_back({called.name, input->node, output->node});
    }
  }

  void mark_needed() {
    trace_.nodes[0].is_needed = trace_.nodes[trace_.output].is_needed = true;
    for (int id = trace_.output; id >= 0; --id) {
      const Node& node = trace_.nodes[id];
      if (!node.is_needed) continue;
      require(node.operation != "refused", "{} cannot be exported", node.name);
      for (const int input : node.inputs) {
        if (input != absent) trace_.nodes[input].is_needed = true;
      }
    }
  }

  Module& network_;
  std::vector<HookHandle> hooks_;
  Trace trace_;
  std::map<const TensorState*, Known> known_;
  std::string first_read_;
};

bool has_same_elements(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() &&
         std::memcmp(view(a).data, view(b).data, a.numel() * element_size(a.dtype())) == 0;
}

// Calls visit(node, axis) for each size that is `to` / `from` times as large in the other trace.
// Any other difference is an Error.
void compare_traces(Trace& trace, const Trace& other_trace, const char* what, int64_t from,
                    int64_t to, const std::function<void(Node&, size_t axis)>& visit) {
  require(trace.nodes.size() == other_trace.nodes.size() && trace.output == other_trace.output,
          "the forward pass takes other steps for another {}, which cannot be exported", what);
  for (size_t id = 0; id < trace.nodes.size(); ++id) {
    Node& node = trace.nodes[id];
    const Node& other = other_trace.nodes[id];
    if (!node.is_needed) continue;
    const bool is_made = node.operation == "constant" || node.operation == "full";
    const bool is_same =
        node.operation == other.operation && node.inputs == other.inputs &&
        node.attributes == other.attributes && node.shape.size() == other.shape.size() &&
        (node.operation != "constant" || has_same_elements(node.elements, other.elements));
    require(is_same || !is_made,
            "the forward pass makes a tensor or a number that is random or depends on the {}, "
            "which cannot be exported",
            what);
    require(is_same, "{} with arguments that depend on the {} cannot be exported", node.operation,
            what);
    for (size_t axis = 0; axis < node.shape.size(); ++axis) {
      if (node.shape[axis] == other.shape[axis]) continue;
      require(to * node.shape[axis] == from * other.shape[axis] && node.shape[axis] % from == 0,
              "{} to a size that is no multiple of the {} cannot be exported", node.operation,
              what);
      visit(node, axis);
    }
  }
}

// A slice may stop at the sequence's length, as that of a table of positions does.
void mark_slices_to_length(Trace& trace, Trace& shorter, int64_t length) {
  for (size_t id = 0; id < std::min(trace.nodes.size(), shorter.nodes.size()); ++id) {
    const auto stops_at = [&](const Trace& each, int64_t stop) {
      return each.nodes[id].operation == "slice" && each.nodes[id].integer("stop") == stop;
    };
    if (!stops_at(trace, length) || !stops_at(shorter, length - 1)) continue;
    for (Trace* each : {&trace, &shorter}) {
      std::ranges::find(each->nodes[id].attributes, "stop", &Attribute::name)->value = at_length;
    }
  }
}

}  // namespace

Trace trace_forward(Module& network, const ExportOptions& options) {
  const KeepModes keep_modes(network);
  network.eval();
  Trace trace = Recorder(network).run(options, 2);
  Trace usual = trace;
  compare_traces(trace, Recorder(network).run(options, 3), "batch size", 2, 3,
                 [](Node& node, size_t axis) { node.shape[axis] /= -2; });
  const int64_t length = options.input_shape.empty() ? 0 : options.input_shape[0];
  if (!options.takes_shorter || length < 2) return trace;

  Trace shorter = Recorder(network).run(options, 2, true);
  mark_slices_to_length(usual, shorter, length);
  compare_traces(usual, shorter, "length", length, length - 1,
                 [](Node& node, size_t axis) { node.by_length.insert(axis); });
  for (size_t id = 0; id < trace.nodes.size(); ++id) {
    Node& node = trace.nodes[id];
    node.attributes = usual.nodes[id].attributes;
    node.by_length = usual.nodes[id].by_length;
    for (const size_t axis : node.by_length) node.shape[axis] /= length;
  }
  return trace;
}

std::string Node::size_text(size_t axis, const std::string& batch,
                            const std::string& length) const {
  std::vector<std::string> factors;
  if (std::abs(shape[axis]) != 1) factors.push_back(fmt::to_string(std::abs(shape[axis])));
  if (shape[axis] < 0) factors.push_back(batch);
  if (by_length.contains(axis)) factors.push_back(length);
  return factors.empty() ? "1" : fmt::to_string(fmt::join(factors, " * "));
}

std::optional<Shape> with_free_size(const Node& node) {
  Shape shape = node.shape;
  for (int64_t& size : shape) size = std::max<int64_t>(size, -1);
  for (const size_t axis : node.by_length) shape[axis] = -1;
  return std::ranges::count(shape, -1) <= 1 ? std::optional(shape) : std::nullopt;
}

}  // namespace wick::apps::exporting
