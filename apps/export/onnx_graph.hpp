#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include <wick/apps/export/trace.hpp>
#include <wick/layers/weights.hpp>

// The ONNX format: a protocol buffer of nodes that name their inputs and outputs.

namespace wick::apps::exporting {

// ONNX's numbers for the types of elements.
int64_t onnx_type(DType dtype);
constexpr int64_t onnx_bool = 9;

// The functions that add a value return its name.
class OnnxGraph {
 public:
  std::string input(const Node& x);
  void output(const std::string& value, const Node& y);

  std::string node(std::string_view type, const std::vector<std::string>& inputs,
                   const std::vector<Attribute>& attributes = {});
  std::string constant(const Tensor& x, const std::string& name = "");
  std::string constant(double value, DType dtype);
  std::string integers(const std::vector<int64_t>& values);

  std::string model(const Metadata& metadata) const;

 private:
  std::string unused_name(const std::string& wanted);
  void add_node(std::string_view type, const std::vector<std::string>& inputs,
                const std::string& output, const std::vector<Attribute>& attributes);

  std::string fields_;  // of the GraphProto
  std::set<std::string> names_ = {"input", "output"};
};

}  // namespace wick::apps::exporting
