#include <iostream>
#include <numbers>

#include <wick/wick.hpp>

using namespace wick;

// Trains for one epoch, and succeeds if the loss on the next batch beats guessing.
int main() {
  const DataSplits data = load_data("cifar10");
  DataLoader loader(data.train, data.normalization,
                    {.shuffle = true, .crop = true, .mirror = true});
  ResNet model({.depth = 20}, Formula("silu"));
  Adam optimizer(model.parameters());

  for (int64_t step = 0; step < loader.steps_per_epoch(); ++step) {
    const Batch batch = loader.next();
    optimizer.zero_grad();
    cross_entropy(model(batch.images), batch.labels).backward();
    optimizer.step();
  }
  save_weights("resnet20.safetensors", model);

  const Batch batch = loader.next();
  const double loss = cross_entropy(model(batch.images), batch.labels).item();
  std::cout << "loss " << loss << '\n';
  return loss < std::numbers::ln10 ? 0 : 1;
}
