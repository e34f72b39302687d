#include <unordered_set>

#include <wick/core/observer.hpp>
#include <wick/core/ops/support.hpp>
#include <wick/optim/optimizer.hpp>

namespace wick {

// g ← g·min(1, max_norm / (‖all g‖ + 10⁻⁶))
Tensor clip_grad_norm(const std::vector<Tensor>& parameters, double max_norm) {
  require(max_norm >= 0, "clip_grad_norm: the norm {} must not be negative", max_norm);
  require(!parameters.empty(), "clip_grad_norm: there are no parameters");
  std::vector<Tensor> gradients;
  std::unordered_set<const TensorState*> seen;  // a tied parameter counts once
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined() && seen.insert(&parameter.state()).second) {
      gradients.push_back(parameter.grad());
    }
  }
  if (gradients.empty()) return Tensor::zeros({});
  require_operands("clip_grad_norm", gradients);

  const Unobserved unobserved;  // like the optimizer's step, this is no operation of the network
  std::vector<Tensor> squares;
  squares.reserve(gradients.size());
  for (const Tensor& gradient : gradients) squares.push_back(sum(gradient * gradient));
  Tensor norm = sqrt(sum(stack(squares)));

  static const auto multiply = formula::compile("a * b", {"a", "b"});
  const Tensor scale = minimum(max_norm / (norm + 1e-6), 1);
  for (const Tensor& gradient : gradients) {
    launch<&Backend::map>(scale.device(), multiply->value, {view(gradient), view(scale)},
                          {mutable_view(gradient)});
  }
  return norm;
}

}  // namespace wick
