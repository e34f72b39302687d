#pragma once

#include <cstdint>
#include <memory>

#include <wick/layers/init.hpp>
#include <wick/layers/layers.hpp>

namespace wick {

// A convolution as residual networks have it: padded to keep the image's size, apart from the
// stride, without the bias that a norm would cancel, and with He's first weights.
inline std::unique_ptr<Conv2d> residual_conv(int64_t inputs, int64_t outputs, int64_t size,
                                             int64_t stride = 1) {
  auto conv = std::make_unique<Conv2d>(
      inputs, outputs, size, Conv2dOptions{.stride = stride, .padding = size / 2, .bias = false});
  init::kaiming_normal_(conv->weight, init::Mode::fan_out);
  return conv;
}

}  // namespace wick
