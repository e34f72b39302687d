#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <set>
#include <typeinfo>

#include <cxxabi.h>

#include <wick/apps/export/python.hpp>
#include <wick/core/formula/torch.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/layers.hpp>

// A network as a Python file. Each module becomes one of PyTorch's or a class of its own, under the
// same name, so the weights' names stay as they are. Modules whose classes read alike share one.

namespace wick::apps::exporting {
namespace {

constexpr const char* python_file =
    R"("""A network that wick exported. load(path) gives it the weights in a safetensors file.

It takes {input}.
"""

import json

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn
{functional}
CLASSES = {classes}
{image_size}# What the weights' file says of itself.
METADATA = {{{metadata}}}


{definitions}def load(path) -> Network:
    """The network with the weights in `path`, in evaluation mode."""
    with safe_open(path, "pt") as file:
        stored = file.metadata() or {{}}
    for key in ("model", "activation", "mean", "std"):
        if key in stored and key in METADATA and stored[key] != METADATA[key]:
            raise ValueError(f"{{path}} has the {{key}} {{stored[key]!r}}, not {{METADATA[key]!r}}")
    classes = json.loads(stored.get("classes", "[]"))
    if classes and CLASSES and classes != CLASSES:
        raise ValueError(f"{{path}} has the classes {{classes}}, not {{CLASSES}}")
    network = Network()
    network.load_state_dict(load_file(path))
    # Where wick described the weights in full, even the absence of a key has a meaning.
    in_full = stored.keys() >= {{"wick_format_version", "model", "activation", "mean", "classes"}}
    network.wick_metadata = stored if in_full else METADATA | stored
    return network.eval()


def save(network: Network, path) -> None:
    """Writes weights that load() and wick read, with all the metadata that load() found."""
    metadata = {{"wick_format_version": "1"}} | getattr(network, "wick_metadata", METADATA)
    metadata |= {{key: METADATA[key] for key in ("image_size", "image_width") if key in METADATA}}
    if CLASSES and json.loads(metadata.get("classes", "[]")) != CLASSES:
        metadata["classes"] = json.dumps(CLASSES)
    tensors = {{name: x.cpu().clone().contiguous() for name, x in network.state_dict().items()}}
    save_file(tensors, path, metadata)


def parameter_groups(network: Network, optimizer: str, weight_decay: float) -> list[dict]:
    """Parameters with the decay that wick gives them, for the optimizer "sgd", "adam" or "adamw".

    An activation's parameters never decay. With AdamW, only filters and matrices do.
    """
    if optimizer not in ("sgd", "adam", "adamw"):
        raise ValueError(f"the optimizer is sgd, adam or adamw, not {{optimizer!r}}")
    activations = [module for module in network.modules() if type(module) in {activations}]
    exempt = {{x for module in activations for x in module.parameters()}}
    decayed, others = [], []
    for name, x in network.named_parameters():
        is_matrix = x.dim() > 1 and name.endswith("weight")
        (decayed if x not in exempt and (is_matrix or optimizer != "adamw") else others).append(x)
    return [
        {{"params": decayed, "weight_decay": weight_decay}},
        {{"params": others, "weight_decay": 0.0}},
    ]
)";

constexpr const char* python_rotary =
    R"(def rotary_positions(x: torch.Tensor, first_position: int) -> torch.Tensor:
    """Turns channels i and i + D/2 of each token in (..., T, D) by an angle for its position."""
    a, b = x.chunk(2, -1)
    frequencies = 10000 ** -(torch.arange(a.size(-1)).to(x) / a.size(-1))
    angles = torch.outer(torch.arange(x.size(-2)).to(x) + first_position, frequencies)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1)


)";

// The name of the module's C++ class, if Python can have it too.
std::string class_name_of(const Module& module) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(typeid(module).name(), nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : "";
  name = name.substr(0, name.find('<'));
  name = name.substr(name.rfind(':') + 1);
  const bool is_usable =
      !name.empty() && std::isupper(static_cast<unsigned char>(name[0])) != 0 && is_attribute(name);
  return is_usable ? name : "Part";
}

std::string indented(const std::string& lines) {
  std::string text;
  for (const char c : lines) text += c == '\n' ? "\n    " : std::string(1, c);
  return text;
}

class PythonWriter {
 public:
  PythonWriter(const Trace& trace, Module& root, const ExportOptions& options)
      : network_{trace}, first_weights_(first_weights(root, options)) {
    for (const auto& [path, module] : root.named_modules()) {
      network_.modules[path] = module;
      const size_t dot = path.rfind('.');
      if (!path.empty())
        children_[dot == std::string::npos ? "" : path.substr(0, dot)].push_back(path);
    }
    for (const Node& node : trace.nodes) {
      if (!node.is_needed) continue;
      if (node.formula && !network_.activations.contains(node.formula->text())) {
        const std::string name = unused_name("Activation");
        network_.activations[node.formula->text()] = name;
        activations.push_back(name);
        definitions += formula::torch_class(*node.formula, name) + "\n\n";
      }
      if (node.layer.empty()) continue;
      const std::string layer = network_.layer(node);
      require(layers_.try_emplace(node.layer, layer).first->second == layer,
              "{} is called on tensors with different numbers of axes, which cannot be exported",
              node.layer);
    }
    for (const ModuleCall& call : trace.calls) {
      if (trace.nodes[call.input].is_needed && trace.nodes[call.output].is_needed)
        calls_[call.path].push_back(call);
    }
    calls_[""] = {{"", 0, trace.output}};
    define("");
    if (std::ranges::count(trace.nodes, "rotary_positions", &Node::operation) > 0)
      definitions.insert(0, python_rotary);
  }

  std::string definitions;
  std::vector<std::string> activations;  // their classes

 private:
  // Defines whatever classes the module at `scope` needs, and returns the expression that makes it.
  // That is empty for a module that holds and does nothing.
  std::string define(const std::string& scope) {
    if (layers_.contains(scope)) return layers_.at(scope);
    const Module& module = *network_.modules.at(scope);
    const bool is_list = dynamic_cast<const Sequential*>(&module) != nullptr;
    std::string members;
    std::string list;
    for (const std::string& child : children_[scope]) {
      const std::string made = define(child);
      if (is_list) {
        list += "\n    " + indented(made.empty() ? "nn.Identity()" : made) + ",";
      } else if (!made.empty()) {
        members += fmt::format("        {} = {}\n", network_.member(scope, child),
                               indented(indented(made)));
      }
    }
    members += own_tensors(scope);

    const std::optional<PythonForward> forward = find_forward(scope);
    if (!forward && members.empty() && list.empty()) return "";
    const bool is_chain = is_list && (!forward || forward->steps == children_[scope]);
    if (is_chain && !scope.empty()) return "nn.Sequential(" + list + "\n)";

    std::string text =
        fmt::format("(nn.{}):\n    def __init__(self) -> None:\n        super().__init__({})\n{}",
                    is_list ? "ModuleList" : "Module",
                    is_list ? indented(indented("[" + list + "\n]")) : "", members);
    text += initialize(scope);
    if (scope.empty()) text += ties();
    if (forward) {
      text += forward->constants + "\n    def forward(self, x: torch.Tensor) -> torch.Tensor:\n" +
              forward->statements;
    }
    if (scope.empty() || !class_names_.contains(text)) {
      class_names_[text] = scope.empty() ? "Network" : unused_name(class_name_of(module));
      definitions += "class " + class_names_[text] + text + "\n\n";
    }
    return class_names_[text] + "()";
  }

  // That of the module's first call. The outer modules spell out any call that it does not fit.
  std::optional<PythonForward> find_forward(const std::string& path) {
    std::optional<PythonForward> first;
    for (const ModuleCall& call : calls_[path]) {
      const std::optional<PythonForward> forward = python_forward(network_, call);
      if (!first) first = forward;
      if (forward && forward == first) network_.calls.emplace(call.output, call);
    }
    return first;
  }

  std::string own_tensors(const std::string& path) const {
    std::string text;
    for (const auto& [name, x] : network_.modules.at(path)->state_dict()) {
      if (name.find('.') != std::string::npos) continue;
      const std::string member = network_.tensor(path, path.empty() ? name : path + "." + name, x);
      if (x.state().is_parameter) {
        text += fmt::format("        {} = nn.Parameter({})\n", member, python_zeros(x));
      } else if (is_attribute(name)) {
        text += fmt::format("        self.register_buffer(\"{}\", {})\n", name, python_zeros(x));
      } else {
        text += fmt::format("        {} = {}\n", member, python_zeros(x));
      }
    }
    return text;
  }

  // The first values of the tensors in `scope` that no class inside it has taken.
  std::string initialize(const std::string& scope) {
    std::string text;
    for (const auto& [name, x] : network_.modules.at(scope)->state_dict()) {
      const std::string path = scope.empty() ? name : scope + "." + name;
      const auto first = first_weights_.extract(path);
      if (!first) continue;
      const auto& [before, after] = first.mapped();
      if (x.state().is_parameter && !x.requires_grad())
        text += fmt::format("        {}.requires_grad_(False)\n", network_.tensor(scope, path, x));
      // PyTorch's norms start as wick's do.
      const auto layer = layers_.find(path.substr(0, path.rfind('.')));
      const bool is_one = path.ends_with(".weight") || path.ends_with(".running_var");
      const bool is_usual = is_one ? after == ", 1.0)" : after == ", 0.0)" || after == ", 0)";
      if (layer != layers_.end() && layer->second.find("Norm") != std::string::npos && is_usual)
        continue;
      text += fmt::format("        {}{}{}\n", before, network_.tensor(scope, path, x), after);
    }
    return text;
  }

  // For each tensor that several modules share.
  std::string ties() const {
    std::string text;
    std::map<const TensorState*, std::string> first_members;
    for (const auto& [name, x] : network_.modules.at("")->state_dict()) {
      const std::string member = network_.tensor("", name, x);
      if (const auto [first, is_new] = first_members.try_emplace(&x.state(), member); !is_new)
        text += fmt::format("        {} = {}\n", member, first->second);
    }
    return text;
  }

  std::string unused_name(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; !names_.insert(name).second; ++number)
      name = wanted + std::to_string(number);
    return name;
  }

  PythonNetwork network_;
  std::map<std::string, FirstWeights> first_weights_;
  std::map<std::string, std::vector<std::string>> children_;  // these three are by path
  std::map<std::string, std::vector<ModuleCall>> calls_;
  std::map<std::string, std::string> layers_;
  std::map<std::string, std::string> class_names_;  // by the text that follows the name
  std::set<std::string> names_ = {"CLASSES",  "F",       "IMAGE_SIZE",
                                  "METADATA", "Network", "ValueError"};
};

}  // namespace

std::string python_source(const Trace& trace, Module& network, const ExportOptions& options) {
  const PythonWriter writer(trace, network, options);
  const std::string& definitions = writer.definitions;
  std::vector<std::string> literals(options.classes.size());
  std::ranges::transform(options.classes, literals.begin(), string_literal);
  std::string metadata;
  for (const auto& [key, value] : network.metadata) {
    metadata += fmt::format("\n    {}: {},", string_literal(key), string_literal(value));
  }

  const Node& x = trace.nodes[0];
  Shape sizes = x.shape;
  sizes.erase(sizes.begin());
  std::string axes = "N";
  for (size_t axis = 1; axis < x.shape.size(); ++axis) axes += ", " + x.size_text(axis, "N", "T");
  const bool normalises = trace.nodes.size() > 1 && trace.nodes[1].name == "mean" &&
                          trace.nodes[1].operation == "constant";
  const std::string input = fmt::format(
      "{} tensors ({}){}{}", to_string(x.dtype), axes,
      x.by_length.empty() ? "" : fmt::format(" with T up to {}", options.input_shape[0]),
      normalises ? " of pixels from 0 to 1, which it normalises itself" : "");
  std::string image_size;
  if (x.is_channels_first) {
    image_size = sizes[1] == sizes[2] ? fmt::format("IMAGE_SIZE = {}\n", sizes[1])
                                      : fmt::format("IMAGE_SIZE = ({}, {})\n", sizes[1], sizes[2]);
  }
  const bool uses_functional = definitions.find("F.") != std::string::npos;
  return fmt::format(
      fmt::runtime(python_file), fmt::arg("input", input),
      fmt::arg("functional", uses_functional ? "from torch.nn import functional as F\n" : ""),
      fmt::arg("classes", python_list(literals, 0)), fmt::arg("image_size", image_size),
      fmt::arg("metadata", metadata.empty() ? "" : metadata + "\n"),
      fmt::arg("activations", python_list(writer.activations, 4)),
      fmt::arg("definitions", definitions));
}

}  // namespace wick::apps::exporting
