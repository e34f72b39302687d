#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace wick {

inline double default_lr(const std::string& optimizer) {
  if (optimizer == "sgd") return 0.1;
  if (optimizer == "airbench") return 0.24;
  return optimizer == "muon" ? 0.01 : 1e-3;
}

// How to train. The names and defaults are those of `wick train`.
struct Recipe {
  int64_t epochs = 10;
  int64_t batch_size = 128;
  std::string optimizer = "adam";  // or "adamw", "muon", "sgd" or "airbench"
  double lr = default_lr(optimizer);
  double momentum = 0.9;              // for SGD
  bool nesterov = false;              // likewise
  double weight_decay = 0;            // an activation's parameters never decay
  std::string schedule = "constant";  // or "step", "cosine" or "linear"
  double warmup = 0;                  // epochs over which the rate rises to the schedule's
  double label_smoothing = 0;
  double clip_grad = 0;  // the largest norm of all gradients together; 0 for no limit
  bool shuffle = true;
  bool augment = true;  // random crops, and mirror images if `mirror` says so
  // Unless this is set, only published data sets are mirrored. A user's classes may be left and
  // right.
  std::optional<bool> mirror = {};
  int64_t seed = 0;  // of the order and the augmentation
  // Recompute the batch norms' statistics after the last epoch.
  bool precise_norm = true;
  int64_t cutout = 0;  // the side of a random square in each image that is set to the mean
  // The length of training, in place of `epochs`. It is then scored and saved in ten equal stages,
  // which records count as its epochs.
  int64_t steps = 0;
  double warmup_share = 0;  // of the whole run, in place of `warmup`
  double beta2 = 0.999;     // the decay of Adam's second moment

  int64_t stages() const { return steps > 0 ? std::min<int64_t>(steps, 10) : epochs; }
  int64_t steps_after(int64_t stage, int64_t steps_per_epoch) const {
    return steps > 0 ? steps * stage / stages() : stage * steps_per_epoch;
  }
  bool operator==(const Recipe&) const = default;
};

}  // namespace wick
