#pragma once

#include <wick/core/formula/program.hpp>
#include <wick/core/ops/support.hpp>

namespace wick {

// What follows the norm inside one kernel: y = f(normalised + shortcut, parameters…).
struct NormTail {
  std::shared_ptr<const formula::Function> activation;
  std::vector<Tensor> parameters;
  Tensor shortcut;
};

// batch_norm and then the tail, which has no shortcut, as one operation of this name.
Tensor batch_norm(const char* name, const Tensor& x, const BatchNormState& state, bool training,
                  const NormTail& tail);

// The results of the first backward pass; see kernels::NormGradients.
struct NormSums {
  Tensor dz, dweight, dbias;
  std::vector<Tensor> dparameters;

  kernels::NormGradients for_kernel() const;
};

// What batch_norm shares with the fused operation: its checked inputs, kept for both passes.
class NormInputs {
 public:
  // `x` is what will be normalised; its elements are not read yet.
  NormInputs(const Tensor& x, const BatchNormState& state, bool training, const NormTail& tail);

  // In training, where a kernel must put the batch's statistics before the norm is applied.
  kernels::Moments moments_for_kernel(const BatchNormState& state) const;
  kernels::Norm for_kernel() const;

  NormSums gradient_sums(const Tensor& x, const Tensor& dy) const;

 private:
  Saved mean_, variance_, weight_, bias_, shortcut_;
  std::vector<Saved> parameters_;
  std::shared_ptr<const formula::Function> activation_;
  double eps_;
  bool training_;
};

}  // namespace wick
