#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <wick/apps/export/trace.hpp>

// What the writers of a network, of a module's `forward` and of one operation share.

namespace wick::apps::exporting {

// What is known of the network when a module's class is written, which is after those inside it.
struct PythonNetwork {
  const Trace& trace;
  std::map<std::string, Module*> modules = {};          // by path
  std::map<std::string, std::string> activations = {};  // their classes' names, by formula
  std::multimap<int, ModuleCall> calls = {};  // those that a class's forward does, by their output

  // Such as "self.layer1[0].conv1", in the module `scope`. Where a name cannot be an attribute in
  // Python, it is looked up in nn.Module's dictionary `kind`.
  std::string member(const std::string& scope, const std::string& part,
                     const char* kind = "_modules") const;
  std::string tensor(const std::string& scope, const std::string& path, const Tensor& x) const;
  // The constructor of the nn.Module that does a node's operation.
  std::string layer(const Node& node) const;
};

struct PythonForward {
  std::string statements;
  std::string constants;           // the constructor's statements that make them
  std::vector<std::string> steps;  // the path of each module called, and "" for each operation

  bool operator==(const PythonForward&) const = default;
};

// From the part of the trace between the call's input and its output.
// Nothing if the call's output depends on a tensor from outside, other than its input.
std::optional<PythonForward> python_forward(const PythonNetwork& network, const ModuleCall& call);

// Whether a name can follow "self.".
bool is_attribute(const std::string& name);

// What follows is python_operations.cpp: one node of a trace as Python.
struct Expression {
  std::string text;
  bool is_atom = true;  // and so never needs parentheses
};

// `inputs` are the node's. The batch size is read as len(x), and the length as x.size(1).
Expression python_operation(const Trace& trace, const Node& node,
                            const std::vector<Expression>& inputs);
// Whether the module's input x has those of the two that the node reads.
bool knows_sizes(const Node& node, const Node& x);

// The constructor of the nn.Module whose operation this is.
std::string python_layer(const Trace& trace, const Node& node);

std::string python_number(double value, DType dtype);
// A constant as a tensor, on as many lines as it takes at this indentation.
std::string python_tensor(const Node& constant, size_t indent);
// A tensor of zeros like x.
std::string python_zeros(const Tensor& x);
// "[a, b]", likewise.
std::string python_list(const std::vector<std::string>& items, size_t indent);

// A statement that gives a tensor its first values, in two parts that go around the tensor.
struct FirstWeights {
  std::string before, after;
};
// By the tensors' names.
std::map<std::string, FirstWeights> first_weights(const Module& trained,
                                                  const ExportOptions& options);

}  // namespace wick::apps::exporting
