#include <unordered_map>
#include <utility>

#include <wick/core/graph.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>

// The backward half of autograd: the chain rule, applied node by node from a result to the leaves.
// A tensor that was used twice gets a gradient from each use, so a node runs only when every node
// that consumed its output has run.

namespace wick {
namespace {

// total += part. Either may be visible elsewhere (an addition hands one dy to both its inputs), so
// the sum overwrites only memory that nothing else can see.
void accumulate(Tensor& total, Tensor part) {
  if (!total.defined()) {
    total = std::move(part);
    return;
  }
  static const auto add = formula::compile("a + b", {"a", "b"});
  if (!is_sole_owner(total)) std::swap(total, part);
  Tensor sum = is_sole_owner(total) ? total : empty_like(total);
  launch<&Backend::map>(sum.device(), add->value, {view(total), view(part)}, {view(sum)});
  total = std::move(sum);
}

void accumulate_in_leaf(const Tensor& leaf, Tensor gradient) {
  Tensor& total = leaf.state().grad;
  accumulate(total, std::move(gradient));
  // The user may change a grad() in place, so no two leaves share one.
  if (!is_sole_owner(total)) total = empty_like(total).copy_(total);
}

void require_fit(const std::string& operation, const Tensor& gradient, const Edge& edge) {
  if (gradient.shape() != edge.shape || gradient.dtype() != edge.dtype ||
      gradient.device() != edge.device) {
    fail("{}: a gradient is {} {} on {}, but its tensor is {} {} on {}", operation,
         to_string(gradient.dtype()), gradient.shape(), to_string(gradient.device()),
         to_string(edge.dtype), edge.shape, to_string(edge.device));
  }
}

void require_unused(const Node& node) {
  require(node.backward != nullptr,
          "backward: an earlier backward has already freed this graph, at '{}'. Compute the "
          "result again, or add the losses up and call backward once.",
          node.name);
}

class BackwardPass {
 public:
  void run(const Edge& root, Tensor gradient) {
    count_consumers(root);
    for (const auto& [node, consumers] : waiting_)
      node->gradient = {};  // if an earlier pass failed
    deliver(root, std::move(gradient));
    while (!ready_.empty()) {
      Node& node = *ready_.back();
      ready_.pop_back();
      Gradients gradients = differentiate(node);
      for (size_t i = 0; i < gradients.size(); ++i) {
        const Edge& edge = node.inputs[i];
        if (gradients[i].defined() && edge.wants_gradient()) {
          require_fit(node.name, gradients[i], edge);
        }
        deliver(edge, std::move(gradients[i]));
      }
    }
  }

 private:
  void count_consumers(const Edge& root) {
    std::vector<const Edge*> unvisited = {&root};
    std::vector<const TensorState*> leaves;
    while (!unvisited.empty()) {
      if (const Tensor& leaf = unvisited.back()->leaf; leaf.defined())
        leaves.push_back(&leaf.state());
      Node* node = unvisited.back()->producer.get();
      unvisited.pop_back();
      if (node == nullptr || ++waiting_[node] > 1) continue;
      require_unused(*node);
      for (const Edge& edge : node->inputs) unvisited.push_back(&edge);
    }
    require_no_forgotten_layer(leaves);
  }

  // Runs the node's backward function, and lets go of it and of the output's gradient.
  static Gradients differentiate(Node& node) {
    require_unused(node);  // a backward function may have started a pass of its own
    const Backward backward = std::exchange(node.backward, nullptr);
    const Tensor output_gradient = std::exchange(node.gradient, {});
    if (!output_gradient.defined()) return Gradients(node.inputs.size());
    if (const Tensor result(node.retainer.lock()); result.defined()) {
      accumulate_in_leaf(result, output_gradient.detach());
    }

    Gradients gradients;
    try {
      gradients = backward(output_gradient);
    } catch (const Error& error) {
      fail("backward of {}: {}", node.name, error.what());
    }
    require(gradients.size() == node.inputs.size(), "backward of {}: {} gradients for {} inputs",
            node.name, gradients.size(), node.inputs.size());
    return gradients;
  }

  void deliver(const Edge& edge, Tensor gradient) {
    if (edge.producer) {
      if (gradient.defined()) accumulate(edge.producer->gradient, std::move(gradient));
      if (--waiting_[edge.producer.get()] == 0) ready_.push_back(edge.producer.get());
    } else if (edge.leaf.defined() && gradient.defined()) {
      if (!edge.leaf.requires_grad()) return;  // frozen since the forward pass
      if (gradient.requires_grad()) gradient = gradient.detach();
      accumulate_in_leaf(edge.leaf, std::move(gradient));
    }
  }

  std::unordered_map<Node*, int64_t> waiting_;  // for this many consumers
  std::vector<Node*> ready_;
};

}  // namespace

void Tensor::backward(const Tensor& gradient) const {
  require(requires_grad(),
          "backward: the tensor depends on nothing that requires a gradient, or was computed "
          "under NoGrad. To update a leaf w, write w -= change and not w = w - change.");
  require(gradient.defined() || numel() == 1,
          "backward: the tensor has the shape {}. Reduce it to one element, or pass a gradient.",
          shape());
  const NoGrad no_grad;
  const Unobserved unobserved;
  const Edge root(*this);
  Tensor seed = gradient.defined() ? gradient.detach() : ones(shape(), dtype(), device());
  require_fit("backward", seed, root);
  BackwardPass().run(root, std::move(seed));
}

}  // namespace wick
