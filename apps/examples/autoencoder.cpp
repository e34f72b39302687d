// Trains a variational autoencoder for one epoch, and draws an image that it makes up.
//
//   autoencoder [DATA]        fashion-mnist by default, or any grey images of 28×28

#include "autoencoder.hpp"

#include <iostream>
#include <string_view>

int main(int argc, char** argv) try {
  const wick::DataSplits data = wick::load_data(argc > 1 ? argv[1] : "fashion-mnist");
  wick::DataLoader loader(data.train, {.mean = {0}, .std = {1}}, {.shuffle = true});
  Autoencoder net;
  wick::AdamW optimizer(net.parameters());

  int step = 0;
  for (const wick::Batch& batch : loader) {
    const wick::Tensor loss = net.loss(batch.images);
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    if (step++ % 100 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  const wick::NoGrad no_grad;
  const wick::Tensor image = sigmoid(net.decode(wick::Tensor::randn({Autoencoder::code_size})));
  constexpr std::string_view shades = " .:+#";
  int drawn = 0;
  for (const int64_t shade : (image * 4.99).to_vector<int64_t>()) {
    std::cout << shades[shade] << shades[shade] << (++drawn % 28 == 0 ? "\n" : "");
  }
} catch (const wick::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
