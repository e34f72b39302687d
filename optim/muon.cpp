#include <algorithm>
#include <cmath>

#include <wick/core/ops/support.hpp>
#include <wick/optim/muon.hpp>

namespace wick {
namespace {

// Five Newton–Schulz steps, each of which turns a singular value s into a·s + b·s³ + c·s⁵.
Tensor orthogonalized(const Tensor& matrix) {
  // x xᵀ should be the smaller square.
  if (matrix.size(0) > matrix.size(1)) return transpose(orthogonalized(transpose(matrix)));
  constexpr double a = 3.4445;
  constexpr double b = -4.775;
  constexpr double c = 2.0315;
  Tensor x = matrix / maximum(sqrt(sum(matrix * matrix)), 1e-7);
  for (int i = 0; i < 5; ++i) {
    const Tensor gram = matmul_transposed(x, x);
    x = a * x + matmul(b * gram + c * matmul(gram, gram), x);
  }
  return x;
}

}  // namespace

Muon::Muon(const std::vector<Tensor>& parameters, const MuonOptions& options)
    : Optimizer(parameters, options.lr, options.weight_decay) {
  add_setting("momentum", options.momentum, 1);
  for (Slot& slot : slots()) {
    require(slot.parameter.dim() >= 2 && slot.parameter.numel() > 0,
            "Muon: a parameter {} is no matrix or filter. Give it to AdamW.",
            slot.parameter.shape());
    slot.state = {{"momentum_buffer", zeros_like(slot.parameter)}};
  }
}

void Muon::step() {
  const NoGrad no_grad;
  const Unobserved unobserved;
  const double momentum = setting("momentum");
  const Tensor rate = lr_tensor().to(slots()[0].parameter.dtype());
  for (const Slot* slot : slots_with_gradients()) {
    Tensor weight = slot->parameter;
    Tensor average = slot->state[0].tensor;
    const Tensor fresh = (1 - momentum) * weight.grad();
    average.copy_(momentum * average + fresh);
    const Tensor update = orthogonalized(reshape(momentum * average + fresh, {weight.size(0), -1}));
    const double size = 0.2 * std::sqrt(std::ranges::max(update.shape()));
    weight.copy_((1 - rate * slot->weight_decay) * weight -
                 rate * size * reshape(update, weight.shape()));
  }
}

}  // namespace wick
