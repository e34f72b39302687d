#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace wick {

// How to train. The names and defaults are those of `wick train`.
struct Recipe {
  int64_t epochs = 10;
  int64_t batch_size = 128;
  std::string optimizer = "adam";  // or "sgd"
  double lr = optimizer == "sgd" ? 0.1 : 1e-3;
  double momentum = 0.9;              // for SGD
  double weight_decay = 0;            // an activation's parameters never decay
  std::string schedule = "constant";  // or "step" or "cosine"
  bool shuffle = true;
  bool augment = true;  // random crops, and mirror images if `mirror` says so
  // Unless this is set, only published data sets are mirrored. A user's classes may be left and
  // right.
  std::optional<bool> mirror = {};
  int64_t seed = 0;  // of the order and the augmentation
  // Recompute the batch norms' statistics after the last epoch.
  bool precise_norm = true;
  // Leave out an epoch's last batch if it is a single image, which would spoil those statistics.
  bool skip_lone_image = true;

  bool operator==(const Recipe&) const = default;
};

}  // namespace wick
