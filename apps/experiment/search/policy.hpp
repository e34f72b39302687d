#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <wick/apps/experiment/search/space.hpp>
#include <wick/layers/layers.hpp>

// The controller's network and its loss, in wick's public operations alone.

namespace wick::apps::search {

// One step of an LSTM, with the names and the order of gates of PyTorch's LSTMCell.
class LstmCell final : public Module {
 public:
  struct State {
    Tensor h, c;  // the output and the memory: (N, hidden_size)
  };

  LstmCell(int64_t input_size, int64_t hidden_size);
  State step(const Tensor& x, const State& previous) const;  // x: (N, input_size)

  Tensor weight_ih, weight_hh, bias;
};

// Writes a function one decision at a time, and reads each choice as its next input:
//
//            u₁ ──╮      u₂ ──╮      b
//            ↑    │      ↑    │      ↑
//           LSTM ─┼───→ LSTM ─┼───→ LSTM ─→ …
//            ↑    │      ↑    │      ↑
//            0    ╰──────╯    ╰──────╯
//
// It works in float64, so that the rounding of another machine is too small to change a draw.
class Policy final : public Module {
 public:
  // Both are (N, decisions).
  struct Likelihood {
    Tensor log_probability;  // of the option that was chosen
    Tensor entropy;          // over all the options
  };

  Policy(const Space& space, int64_t hidden_size);

  std::vector<Choices> sample(int64_t count, Random& random) const;
  Likelihood likelihood(const std::vector<Choices>& batch) const;

 private:
  // Gives the option of function n at a decision, from the log-probability of each.
  using Chooser = std::function<int64_t(int64_t n, size_t decision, std::span<const double>)>;
  Likelihood unroll(int64_t count, const Chooser& choose) const;

  int64_t hidden_size_;
  LstmCell& cell_;
  std::vector<Linear*> heads_;      // for each decision: hidden → options
  std::vector<Tensor> embeddings_;  // for each but the last: (options, hidden)
};

// The clipped objective of proximal policy optimisation (Schulman et al., 2017), negated. With r
// the ratio of a choice's probability now to what it was when drawn, and A its advantage:
//
//   loss = −mean(min(r·A, clamp(r, 1 − clip, 1 + clip)·A))
//
// A choice that has moved by `clip` in the right direction gives no more gradient, so one batch is
// safe to learn from several times.       log-probabilities: (N, decisions)   advantage: (N, 1)
Tensor ppo_loss(const Tensor& log_probability, const Tensor& old_log_probability,
                const Tensor& advantage, double clip);

}  // namespace wick::apps::search
