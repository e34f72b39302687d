#include <array>
#include <climits>

#include <protozero/pbf_writer.hpp>

#include <wick/apps/export/onnx_graph.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/core/tensor_state.hpp>

// The first argument of each add_… is the number of a field in onnx.proto, and the comment its
// name.

namespace wick::apps::exporting {
namespace {

using protozero::pbf_writer;

// ONNX Runtime has read these since its release 1.14.
constexpr int64_t ir_version = 8;
constexpr int64_t operator_set = 18;

std::string value_info(const std::string& name, const Node& x) {
  std::string dimensions;
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    pbf_writer list(dimensions);
    pbf_writer dimension(list, 1);  // dim
    if (x.shape[axis] >= 0 && !x.by_length.contains(axis)) {
      dimension.add_int64(1, x.shape[axis]);  // dim_value
    } else {
      dimension.add_string(2, x.size_text(axis, "N", "T"));  // dim_param
    }
  }
  std::string info;
  {
    pbf_writer writer(info);
    writer.add_string(1, name);                    // name
    pbf_writer type(writer, 2);                    // type
    pbf_writer tensor_type(type, 1);               // tensor_type
    tensor_type.add_int64(1, onnx_type(x.dtype));  // elem_type
    tensor_type.add_message(2, dimensions);        // shape
  }
  return info;
}

void add_attribute(pbf_writer& node, const Attribute& attribute) {
  constexpr int type = 20;
  pbf_writer writer(node, 5);                         // attribute
  writer.add_string(1, std::string(attribute.name));  // name
  if (const auto* number = std::get_if<double>(&attribute.value)) {
    writer.add_float(2, static_cast<float>(*number));  // f
    writer.add_enum(type, 1);
  } else if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    writer.add_int64(3, *integer);  // i
    writer.add_enum(type, 2);
  } else {
    for (const int64_t each : std::get<Shape>(attribute.value)) writer.add_int64(8, each);  // ints
    writer.add_enum(type, 7);
  }
}

}  // namespace

int64_t onnx_type(DType dtype) { return std::array{1, 11, 7, 2}.at(static_cast<size_t>(dtype)); }

std::string OnnxGraph::input(const Node& x) {
  pbf_writer(fields_).add_message(11, value_info("input", x));  // input
  return "input";
}

void OnnxGraph::output(const std::string& value, const Node& y) {
  add_node("Identity", {value}, "output", {});
  pbf_writer(fields_).add_message(12, value_info("output", y));  // output
}

std::string OnnxGraph::node(std::string_view type, const std::vector<std::string>& inputs,
                            const std::vector<Attribute>& attributes) {
  std::string output = unused_name(fmt::format("{}_{}", type, names_.size()));
  add_node(type, inputs, output, attributes);
  return output;
}

std::string OnnxGraph::constant(const Tensor& x, const std::string& name) {
  const auto bytes = static_cast<size_t>(x.numel() * element_size(x.dtype()));
  require(fields_.size() + bytes < INT_MAX - (16 << 20),
          "an ONNX file holds less than 2 GiB, and these weights are more");
  std::string unique =
      unused_name(name.empty() ? fmt::format("constant_{}", names_.size()) : printable(name));
  const Tensor on_host = x.detach().to(Device::cpu());
  pbf_writer graph(fields_);
  pbf_writer tensor(graph, 5);                                               // initializer
  for (const int64_t size : x.shape()) tensor.add_int64(1, size);            // dims
  tensor.add_int64(2, onnx_type(x.dtype()));                                 // data_type
  tensor.add_string(8, unique);                                              // name
  tensor.add_bytes(9, static_cast<const char*>(view(on_host).data), bytes);  // raw_data
  return unique;
}

std::string OnnxGraph::constant(double value, DType dtype) {
  return constant(Tensor::full({}, value, dtype));
}

std::string OnnxGraph::integers(const std::vector<int64_t>& values) {
  return constant(Tensor::from(values));
}

std::string OnnxGraph::model(const Metadata& metadata) const {
  std::string bytes;
  pbf_writer writer(bytes);
  writer.add_int64(1, ir_version);                   // ir_version
  writer.add_string(2, "wick");                      // producer_name
  pbf_writer(writer, 8).add_int64(2, operator_set);  // opset_import, and its version
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(writer, 14);  // metadata_props
    entry.add_string(1, printable(key));
    entry.add_string(2, printable(value));
  }
  std::string name;
  pbf_writer(name).add_string(2, "network");
  writer.add_bytes_vectored(7, name, fields_);  // graph
  return bytes;
}

std::string OnnxGraph::unused_name(const std::string& wanted) {
  return names_.insert(wanted).second ? wanted : unused_name(wanted + "_");
}

void OnnxGraph::add_node(std::string_view type, const std::vector<std::string>& inputs,
                         const std::string& output, const std::vector<Attribute>& attributes) {
  pbf_writer graph(fields_);
  pbf_writer node(graph, 1);                                          // node
  for (const std::string& input : inputs) node.add_string(1, input);  // input
  node.add_string(2, output);                                         // output
  node.add_string(3, output);                                         // name
  node.add_string(4, type.data(), type.size());                       // op_type
  for (const Attribute& attribute : attributes) add_attribute(node, attribute);
}

}  // namespace wick::apps::exporting
