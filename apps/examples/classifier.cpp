// Trains a convolutional classifier for one epoch, and scores it.
//
//   classifier [DATA]        fashion-mnist by default, or any ten classes of its size

#include "classifier.hpp"

#include <iostream>

int main(int argc, char** argv) try {
  const wick::DataSplits data = wick::load_data(argc > 1 ? argv[1] : "fashion-mnist");
  wick::DataLoader training(data.train, data.normalization, {.shuffle = true});
  wick::DataLoader testing(data.test, data.normalization);
  Classifier net;
  wick::AdamW optimizer(net.parameters());

  int step = 0;
  for (const auto& [images, labels] : training) {
    const wick::Tensor loss = net.loss(images, labels);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step++ % 100 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  net.eval();
  const wick::NoGrad no_grad;
  double correct = 0;
  for (const auto& [images, labels] : testing) {
    correct += sum(argmax(net(images), 1) == labels).item();
  }
  std::cout << "test accuracy " << correct / static_cast<double>(data.test.size()) << '\n';
} catch (const wick::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
