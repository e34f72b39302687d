#pragma once

#include <wick/wick.hpp>

// Kingma and Welling's variational autoencoder (2014), for 784 pixels from 0 to 1.
struct Autoencoder : wick::Module {
  static constexpr int64_t pixels = 784;
  static constexpr int64_t code_size = 20;

  wick::Linear& encoder = add<wick::Linear>("encoder", pixels, 400);
  wick::Linear& to_mean = add<wick::Linear>("to_mean", 400, code_size);
  wick::Linear& to_log_variance = add<wick::Linear>("to_log_variance", 400, code_size);
  wick::Linear& decoder = add<wick::Linear>("decoder", code_size, 400);
  wick::Linear& to_logits = add<wick::Linear>("to_logits", 400, pixels);

  // codes: (N, 20) → each pixel's logit: (N, 784)
  wick::Tensor decode(const wick::Tensor& codes) { return to_logits(relu(decoder(codes))); }

  // For each image, the error of its reconstruction plus KL(its codes ‖ the standard normal).
  wick::Tensor loss(const wick::Tensor& images) {
    const wick::Tensor x = reshape(images, {images.size(0), -1});
    const wick::Tensor hidden = relu(encoder(x));
    const wick::Tensor mean = to_mean(hidden);
    const wick::Tensor log_variance = to_log_variance(hidden);
    const wick::Tensor codes = mean + exp(0.5 * log_variance) * randn_like(mean);

    const wick::Tensor error =
        binary_cross_entropy_with_logits(decode(codes), x, {.reduction = wick::Reduction::sum});
    const wick::Tensor divergence = 0.5 * sum(pow(mean, 2) + exp(log_variance) - 1 - log_variance);
    return (error + divergence) / x.size(0);
  }
};
