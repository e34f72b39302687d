// Defines a module, trains it on arrays in memory, saves it, loads it again and predicts.
// The task is to tell whether a point lies inside a circle.

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <vector>

#include <wick/wick.hpp>

namespace {

// A module registers its parts by name, and says how they fit together.
struct Classifier : wick::Module {
  wick::Linear& hidden = add<wick::Linear>("hidden", 2, 16);
  wick::Activation& activate = add<wick::Activation>("activate", "x*sigmoid(beta*x) where beta=1");
  wick::Linear& output = add<wick::Linear>("output", 16, 2);

  // points: (N, 2) → logits: (N, 2)
  wick::Tensor forward(const wick::Tensor& points) override {
    return output(activate(hidden(points)));
  }
};

void train(Classifier& model) {
  constexpr int64_t count = 256;
  std::vector<float> coordinates;
  std::vector<int64_t> inside;
  wick::Random random(1);
  for (int64_t i = 0; i < count; ++i) {
    const auto x = static_cast<float>(random.normal());
    const auto y = static_cast<float>(random.normal());
    coordinates.insert(coordinates.end(), {x, y});
    inside.push_back(x * x + y * y < 1 ? 1 : 0);
  }
  const auto points = wick::Tensor::from(coordinates, wick::Shape{count, 2});
  const auto labels = wick::Tensor::from(inside);

  wick::Adam optimizer(model.parameters(), {.lr = 0.03});
  for (int step = 1; step <= 100; ++step) {
    optimizer.zero_grad();
    const wick::Tensor loss = wick::cross_entropy(model(points), labels);
    loss.backward();
    optimizer.step();
    if (step % 25 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }
}

}  // namespace

int main() {
  const std::filesystem::path file = "circle.safetensors";
  Classifier trained;
  train(trained);
  wick::save_weights(file, trained);

  Classifier loaded;
  wick::load_weights(file, loaded);
  loaded.eval();
  const wick::NoGrad no_grad;
  const auto points = wick::Tensor::from({0, 0, 0.5, -0.5, 1, 1, -1.5, 0}, wick::Shape{4, 2});
  const auto predicted = wick::argmax(loaded(points), 1).to_vector<int64_t>();
  for (const int64_t label : predicted) std::cout << (label == 1 ? "inside\n" : "outside\n");
  return predicted == std::vector<int64_t>{1, 1, 0, 0} ? 0 : 1;
}
