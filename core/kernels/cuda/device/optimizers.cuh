#pragma once

#include <wick/core/kernels/cuda/device/common.cuh>

// One launch updates many parameters: row t of the grid takes item t of each list.

namespace wick::kernels::cuda {

// v ← momentum·v + g + decay·p        p ← p − rate·v, or Nesterov's rate·(g + momentum·v)
template <class T, int Capacity>
__device__ void sgd(const List<T*, Capacity>& parameters, const auto& sizes, const auto& decays,
                    const auto& gradients, const auto& velocities, const double* rate,
                    double momentum, bool nesterov) {
  const int64_t t = blockIdx.y;
  T* p = parameters[t];
  T* v = velocities[t];
  for (int64_t i = first_column(); i < sizes[t]; i += column_step()) {
    const double g = gradients[t][i] + decays[t] * p[i];
    v[i] = momentum * v[i] + g;
    p[i] -= *rate * (nesterov ? g + momentum * v[i] : v[i]);
  }
}

// m ← β₁m + (1 − β₁)g        v ← β₂v + (1 − β₂)g²        with Adam's decay·p added to g
// p ← p − rate · m/(1 − β₁ⁿ) / (√(v/(1 − β₂ⁿ)) + eps)        n already counts this step
template <class T, int Capacity>
__device__ void adam(const List<T*, Capacity>& parameters, const auto& sizes, const auto& decays,
                     const auto& gradients, const auto& means, const auto& squares,
                     const auto& steps, const double* rate, double beta1, double beta2, double eps,
                     bool decoupled_decay) {
  const int64_t t = blockIdx.y;
  if (first_column() >= sizes[t]) return;
  const double n = *steps[t];
  const double first_correction = 1 - pow(beta1, n);
  const double second_correction = 1 - pow(beta2, n);
  const double decay = decoupled_decay ? 0 : decays[t];
  const double kept = decoupled_decay ? 1 - *rate * decays[t] : 1;
  T* p = parameters[t];
  for (int64_t i = first_column(); i < sizes[t]; i += column_step()) {
    const double g = gradients[t][i] + decay * p[i];
    const T m = beta1 * means[t][i] + (1 - beta1) * g;
    const T v = beta2 * squares[t][i] + (1 - beta2) * g * g;
    means[t][i] = m;
    squares[t][i] = v;
    p[i] = kept * p[i] - *rate * ((m / first_correction) / (sqrt(v / second_correction) + eps));
  }
}

}  // namespace wick::kernels::cuda
