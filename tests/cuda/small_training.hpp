#pragma once

#include <cstdint>
#include <string>

#include <wick/apps/train/trainer.hpp>
#include <wick/core/random.hpp>

namespace wick::test {

// A ResNet-8 on ten random 8×8 images, shuffled and augmented, in batches of 4, 4 and 2. The rate
// changes with every step, and the activation has both kinds of parameter.
inline apps::Trainer small_trainer(const std::string& optimizer, Device device,
                                   bool replay = true) {
  Dataset data = {Tensor::empty({10, 8, 8, 3}, DType::uint8), Tensor::empty({10}, DType::int64)};
  Random random(1);
  for (uint8_t& pixel : data.images.mutable_data<uint8_t>()) pixel = random.below(256);
  for (int64_t& label : data.labels.mutable_data<int64_t>()) label = random.below(5);

  apps::RunSettings settings;
  settings.model = "resnet8";
  settings.activation = "x*sigmoid(a*x) + b*x where a=1, b=0.1 per channel";
  settings.optimizer = optimizer;
  settings.weight_decay = 0.01;
  settings.schedule = "cosine";
  settings.epochs = 4;
  settings.batch_size = 4;
  settings.classes = 5;
  return {settings, data, {{0.5, 0.4, 0.3}, {0.2, 0.25, 0.3}}, device, replay};
}

}  // namespace wick::test
