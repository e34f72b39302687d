#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include <wick/apps/export/trace.hpp>
#include <wick/core/indexing.hpp>

// wick's images are (N, H, W, C), and those of PyTorch and ONNX are (N, C, H, W).

namespace wick::apps::exporting {
namespace {

using Kind = Exportable::Kind;

const std::vector<int64_t> to_channels_first = {0, 3, 1, 2};
const std::vector<int64_t> to_channels_last = {0, 2, 3, 1};  // also where each axis of wick's goes

Shape permuted(const Shape& shape, const std::vector<int64_t>& axes) {
  Shape result;
  for (const int64_t axis : axes) result.push_back(shape[axis]);
  return result;
}

Node permutation(const Node& x, int id, const std::vector<int64_t>& axes) {
  return {.operation = "permute",
          .inputs = {id},
          .attributes = {{"axes", axes}},
          .shape = permuted(x.shape, axes),
          .dtype = x.dtype,
          .is_channels_first = &axes == &to_channels_first};
}

// The node's "axis" or "axes", which it gets counted from the front. No axes stand for all.
std::span<int64_t> resolve_axes(Node& node, const Shape& input) {
  std::span<int64_t> axes;
  for (auto& [name, value] : node.attributes) {
    if (name == "axis") axes = {&std::get<int64_t>(value), 1};
    if (name != "axes") continue;
    auto& list = std::get<Shape>(value);
    if (list.empty()) {
      list.resize(input.size());
      std::iota(list.begin(), list.end(), 0);
    }
    axes = list;
  }
  for (int64_t& axis : axes) axis = resolve_axis(node.operation, axis, input);
  return axes;
}

// Whether the operation gives the right result for images that have their channels first.
bool takes_channels_first(const Trace& trace, const Node& node, Kind kind,
                          std::span<const int64_t> axes) {
  const auto any_input = [&](const auto& test) {
    return std::ranges::any_of(node.inputs,
                               [&](int id) { return id != absent && test(trace.nodes[id]); });
  };
  if (kind == Kind::on_images) return node.shape.size() == 4;
  if (kind == Kind::other || !any_input(std::mem_fn(&Node::is_channels_first))) return false;
  if (kind == Kind::reduction) {  // the axes that are left must be in wick's order
    const auto has = [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; };
    return node.integer("keepdim") != 0 || has(3) || (has(1) && has(2));
  }
  return !any_input([](const Node& x) { return x.shape.size() > 1 && x.shape.size() != 4; });
}

}  // namespace

int Trace::add(Node node) {
  nodes.push_back(std::move(node));
  return static_cast<int>(nodes.size()) - 1;
}

int Trace::channels_first(int id) {
  if (nodes[id].is_channels_first || nodes[id].shape.size() != 4) return id;
  return add(permutation(nodes[id], id, to_channels_first));
}

int Trace::channels_last(int id) {
  if (id == absent || !nodes[id].is_channels_first) return id;
  return add(permutation(nodes[id], id, to_channels_last));
}

int Trace::add_in_layout(Node node) {
  const Kind kind = exportable(node.operation).kind;
  const std::span<int64_t> axes = resolve_axes(node, nodes[node.inputs[0]].shape);

  if (takes_channels_first(*this, node, kind, axes)) {
    for (int& id : std::span(node.inputs).first(kind == Kind::on_images ? 1 : node.inputs.size())) {
      id = channels_first(id);
      if (const Shape shape = nodes[id].shape; shape.size() == 1 && shape[0] > 1) {
        id = add({.operation = "reshape",
                  .inputs = {id},
                  .shape = {shape[0], 1, 1},
                  .dtype = nodes[id].dtype});
      }
    }
    for (int64_t& axis : axes) axis = to_channels_last[axis];
    node.is_channels_first = node.shape.size() == 4;
    if (node.is_channels_first) node.shape = permuted(node.shape, to_channels_first);
    return add(std::move(node));
  }

  for (int& id : node.inputs) id = channels_last(id);
  if (kind != Kind::on_images || node.shape.size() == 2) return add(std::move(node));

  // A batch norm of (N, …, C), which is not images, has its channels second for the moment.
  Node swap{.operation = "transpose",
            .inputs = {node.inputs[0]},
            .attributes = {{"axes", Shape{1, std::ssize(node.shape) - 1}}},
            .shape = node.shape};
  std::swap(swap.shape[1], swap.shape.back());
  std::swap(node.shape[1], node.shape.back());
  node.inputs[0] = add(swap);
  swap.inputs = {add(std::move(node))};
  std::swap(swap.shape[1], swap.shape.back());
  return add(swap);
}

}  // namespace wick::apps::exporting
