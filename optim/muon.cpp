#include <algorithm>
#include <cmath>

#include <wick/core/ops/elementwise.hpp>
#include <wick/optim/muon.hpp>

namespace wick {
namespace {

// Five Newton–Schulz steps. Each turns a singular value s into 3.4445·s − 4.775·s³ + 2.0315·s⁵.
Tensor orthogonalized(const Tensor& matrix) {
  // x xᵀ should be the smaller square.
  if (matrix.size(0) > matrix.size(1)) return transpose(orthogonalized(transpose(matrix)));
  Tensor x = matrix / maximum(sqrt(sum(matrix * matrix)), 1e-7);
  for (int i = 0; i < 5; ++i) {
    const Tensor gram = matmul_transposed(x, x);
    const Tensor terms = elementwise<"2.0315*a - 4.775*b">("muon", {matmul(gram, gram), gram});
    x = elementwise<"3.4445*a + b">("muon", {x, matmul(terms, x)});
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
  const Tensor rate = lr_tensor().to(slots()[0].parameter.dtype());
  const Tensor momentum = empty_like(rate).fill_(setting("momentum"));
  for (const Slot* slot : slots_with_gradients()) {
    Tensor weight = slot->parameter;
    Tensor average = slot->state[0].tensor;
    const auto mixed = [&] {
      return elementwise<"c*a + (1 - c)*b">("muon", {average, weight.grad(), momentum});
    };
    average.copy_(mixed());
    const Tensor update = orthogonalized(reshape(mixed(), {weight.size(0), -1}));
    const double size = 0.2 * std::sqrt(std::ranges::max(update.shape()));
    weight.copy_((1 - rate * slot->weight_decay) * weight -
                 rate * size * reshape(update, weight.shape()));
  }
}

}  // namespace wick
