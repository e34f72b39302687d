#pragma once

#include <cstdint>

#include <wick/core/ops.hpp>
#include <wick/layers/module.hpp>

// The layers that a transformer needs and a ResNet does not.

namespace wick {

// Normalises the last axis of (…, features).
class LayerNorm final : public Module {
 public:
  explicit LayerNorm(int64_t features, double eps = 1e-5, bool with_bias = true);
  Tensor forward(const Tensor& x) override;

  Tensor weight, bias;  // (features); the bias may be undefined

 private:
  int64_t features_;
  double eps_;
};

// The same without subtracting the mean, and without a bias.
class RMSNorm final : public Module {
 public:
  explicit RMSNorm(int64_t features, double eps = 1e-5);
  Tensor forward(const Tensor& x) override { return rms_norm(x, {features_}, weight, eps_); }

  Tensor weight;  // (features)

 private:
  int64_t features_;
  double eps_;
};

// Indices (…) of int64 → their rows of the weight, (…, features)
class Embedding final : public Module {
 public:
  Embedding(int64_t count, int64_t features);
  Tensor forward(const Tensor& indices) override { return embedding(indices, weight); }

  Tensor weight;  // (count, features)
};

// In training, zeroes each element with probability p and divides the rest by 1 − p. A mask depends
// on a key and on a count of calls, which lives on the device. The constructor draws the key, and
// after each manual_seed the layer draws another and counts from 0 again.
class Dropout final : public Module {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) override;

  // Makes the next masks those of training step `step`. Call it before each step of a run that may
  // be resumed, and outside a replayed one.
  void set_step(int64_t step);
  double p() const { return p_; }

 private:
  void follow_seed();

  double p_;
  uint64_t seed_;
  uint64_t seeding_;  // the latest_seeding() when seed_ was drawn
  Tensor calls_;
};

}  // namespace wick
