#pragma once

#include <vector>

#include <wick/optim/optimizer.hpp>

namespace wick {

struct MuonOptions {
  double lr = 1e-3;
  double momentum = 0.95;
  double weight_decay = 0.1;
};

// Jordan et al. (2024), for the matrices and filters of hidden layers. A filter counts as a matrix
// with a row for each output channel. With Nesterov's momentum μ:
//
//   m ← μm + (1 − μ)g        u = μm + (1 − μ)g, with its singular values moved near 1
//   p ← (1 − lr·weight_decay)·p − lr · 0.2·√max(rows, columns) · u
//
// That factor makes the steps as large as AdamW's, so the two can share a rate.
class Muon : public Optimizer {
 public:
  explicit Muon(const std::vector<Tensor>& parameters, const MuonOptions& options = {});
  void step() override;
};

}  // namespace wick
