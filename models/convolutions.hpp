#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

#include <wick/layers/init.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/training/recipe.hpp>

namespace wick {

// A convolution as residual networks have it: padded to keep the image's size, apart from the
// stride, without the bias that a norm would cancel, and with He's first weights.
inline std::unique_ptr<Conv2d> residual_conv(int64_t inputs, int64_t outputs, int64_t size,
                                             int64_t stride = 1, int64_t groups = 1) {
  auto conv = std::make_unique<Conv2d>(
      inputs, outputs, size,
      Conv2dOptions{.stride = stride, .padding = size / 2, .bias = false, .groups = groups});
  init::kaiming_normal_(conv->weight, init::Mode::fan_out);
  return conv;
}

// Zagoruyko and Komodakis' optimizer, with the cosine schedule and the warm-up of later work.
inline Recipe residual_recipe() {
  return {.optimizer = "sgd",
          .nesterov = true,
          .weight_decay = 5e-4,
          .schedule = "cosine",
          .warmup = 0.5};
}

// Empty if there is no such tensor.
inline Shape shape_in(const NamedTensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  return found == tensors.end() ? Shape() : found->tensor.shape();
}

// How many blocks a file has in a stage, counted from 1.
inline int count_blocks(const NamedTensors& tensors, int stage) {
  const std::string layer = "layer" + std::to_string(stage) + ".";
  return static_cast<int>(std::ranges::count_if(tensors, [&](const NamedTensor& named) {
    return named.name.starts_with(layer) && named.name.ends_with(".conv1.weight");
  }));
}

}  // namespace wick
