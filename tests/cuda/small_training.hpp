#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include <wick/core/random.hpp>
#include <wick/models/families.hpp>
#include <wick/models/training/trainer.hpp>

namespace wick::test {

// A trainer that owns its network. The first base class is constructed first.
struct SmallTrainer : private std::unique_ptr<Module>, Trainer {
  SmallTrainer(std::unique_ptr<Module> owned, const Dataset& data, const Recipe& recipe,
               bool replay)
      : std::unique_ptr<Module>(std::move(owned)),
        Trainer(*get(), data, {{0.5, 0.4, 0.3}, {0.2, 0.25, 0.3}}, recipe, replay) {}
};

// A ResNet-8 on ten random 8×8 images, shuffled and augmented, in batches of 4, 4 and 2. The rate
// changes with every step, and the activation has both kinds of parameter.
inline SmallTrainer small_trainer(const std::string& optimizer, Device device, bool replay = true) {
  Dataset data = {Tensor::empty({10, 8, 8, 3}, DType::uint8), Tensor::empty({10}, DType::int64)};
  Random random(1);
  for (uint8_t& pixel : data.images.mutable_data<uint8_t>()) pixel = random.below(256);
  for (int64_t& label : data.labels.mutable_data<int64_t>()) label = random.below(5);

  manual_seed(0);
  std::unique_ptr<Module> network = make_model(
      {"resnet8", Formula("x*sigmoid(a*x) + b*x where a=1, b=0.1 per channel"), {8, 8, 3}, 5});
  network->to(device);
  const Recipe recipe{.epochs = 4,
                      .batch_size = 4,
                      .optimizer = optimizer,
                      .lr = 1e-3,
                      .weight_decay = 0.01,
                      .schedule = "cosine"};
  return {std::move(network), data, recipe, replay};
}

}  // namespace wick::test
