#include <algorithm>
#include <atomic>
#include <cmath>

#include <wick/core/ops/elementwise.hpp>
#include <wick/core/support/threads.hpp>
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
  const auto update_one = [&](const Slot* slot) {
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
  };

  // Where there are matrices enough, each of the CPU's threads takes whole ones, which then stay in
  // its cache. That changes no bit.
  const auto waiting = slots_with_gradients();
  const bool is_shared = rate.device().is_cpu() && backend(rate).holds_elements() &&
                         !kernels::KernelWatcher::innermost &&
                         std::ssize(waiting) >= 4 * int64_t{get_num_threads()};
  std::atomic<size_t> next = 0;
  run_in_parallel(is_shared ? get_num_threads() : 1, [&](int) {
    const NoGrad in_this_thread;
    for (size_t i = next++; i < waiting.size(); i = next++) update_one(waiting[i]);
  });
}

}  // namespace wick
