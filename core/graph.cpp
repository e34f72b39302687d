#include <algorithm>
#include <utility>

#include <wick/core/graph.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

// The forward half of autograd: recording the graph.

namespace wick {
namespace {

thread_local bool grad_enabled = true;

bool needs_gradient(const Tensor& x) { return x.defined() && x.requires_grad(); }

}  // namespace

NoGrad::NoGrad() : was_enabled_(std::exchange(grad_enabled, false)) {}
NoGrad::~NoGrad() { grad_enabled = was_enabled_; }
bool is_grad_enabled() { return grad_enabled; }

Tensor record(std::string name, const Tensor& output, const std::vector<Tensor>& inputs,
              Backward backward) {
  if (Observer::is_watching()) Observer::show_all(name, output, inputs, backward);
  if (!grad_enabled || !is_floating(output.dtype()) ||
      std::ranges::none_of(inputs, needs_gradient)) {
    return output;
  }
  auto node = std::make_shared<Node>();
  node->name = std::move(name);
  node->backward = std::move(backward);
  for (const Tensor& input : inputs) node->inputs.emplace_back(input);

  Tensor result = output.detach();
  result.state().requires_grad = true;
  result.state().producer = std::move(node);
  return result;
}

void Tensor::retain_grad() const {
  require(requires_grad(), "retain_grad: the tensor requires no gradient");
  if (state_->producer) state_->producer->retainer = state_;
}

Edge::Edge(const Tensor& input) {
  if (!needs_gradient(input)) return;
  producer = input.state().producer;
  if (!producer) leaf = input;
  shape = input.shape();
  dtype = input.dtype();
  device = input.device();
}

// Left to themselves, the nodes of a long chain would destroy each other recursively and overflow
// the stack. So the first to go takes the others apart, in a loop.
Node::~Node() {
  std::vector<std::shared_ptr<Node>> released;
  const auto release_inputs = [&](Node& node) {
    node.backward = nullptr;
    for (Edge& edge : node.inputs) {
      if (edge.producer) released.push_back(std::move(edge.producer));
    }
  };
  release_inputs(*this);
  while (!released.empty()) {
    const std::shared_ptr<Node> node = std::move(released.back());
    released.pop_back();
    if (node.use_count() == 1) release_inputs(*node);
  }
}

Saved::Saved(const Tensor& tensor) {
  if (!tensor.defined()) return;
  tensor_ = tensor.detach();
  version_ = tensor.state().storage->version();
}

const Tensor& Saved::operator*() const {
  if (tensor_.defined() && tensor_.state().storage->version() != version_) {
    fail("a tensor of shape {} was changed in place after it was saved for the backward pass",
         tensor_.shape());
  }
  return tensor_;
}

}  // namespace wick
