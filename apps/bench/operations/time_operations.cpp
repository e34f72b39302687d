// wick's half of ../compare_operations.py. For each line "NAME COUNT" on standard input, it runs
// that case COUNT times on one thread, and prints the process's CPU seconds for one run.

#include <ctime>
#include <functional>
#include <iostream>
#include <map>
#include <string>

#include <wick/apps/examples/autoencoder.hpp>
#include <wick/apps/examples/classifier.hpp>
#include <wick/apps/examples/transformer.hpp>

using namespace wick;

namespace {

Tensor whole_numbers(int64_t count, const Shape& shape) {
  return (Tensor::rand(shape) * count).to(DType::int64) % count;
}

std::function<void()> training_step(const Module& net, const std::function<Tensor()>& loss) {
  return [loss, optimizer = std::make_shared<AdamW>(net.parameters())] {
    optimizer->zero_grad();
    loss().backward();
    optimizer->step();
  };
}

}  // namespace

int main() {
  set_num_threads(1);
  const Tensor x = Tensor::randn({1024, 1000});
  Tensor logits = x.clone().set_requires_grad();
  const Tensor labels = whole_numbers(1000, {1024});
  const Tensor maps = Tensor::randn({32, 32, 32, 64});
  const Tensor scale = Tensor::randn({1000});
  const Tensor heads = Tensor::randn({32, 6, 64, 32});
  const Tensor images = Tensor::rand({128, 28, 28, 1});
  const Tensor classes = whole_numbers(10, {128});
  const Tensor text = whole_numbers(256, {32, 65});
  Classifier classifier;
  Autoencoder autoencoder;
  Transformer transformer;

  const std::map<std::string, std::function<void()>> cases = {
      {"sum", [&] { sum(x); }},
      {"sum_axis_0", [&] { sum(x, 0); }},
      {"sum_axis_1", [&] { sum(x, 1); }},
      {"softmax", [&] { softmax(x); }},
      {"pow_2", [&] { pow(x, 2); }},
      {"cross_entropy", [&] { cross_entropy(x, labels); }},
      {"cross_entropy_and_backward",
       [&] {
         logits.zero_grad();
         cross_entropy(logits, labels).backward();
       }},
      {"max_pool2d", [&] { max_pool2d(maps, 2); }},
      {"avg_pool2d", [&] { avg_pool2d(maps, 2); }},
      {"randn", [&] { randn_like(x); }},
      {"layer_norm", [&] { layer_norm(x, {1000}, scale, scale); }},
      {"dropout", [&] { dropout(x, 0.1); }},
      {"attention", [&] { scaled_dot_product_attention(heads, heads, heads); }},
      {"classifier", training_step(classifier, [&] { return classifier.loss(images, classes); })},
      {"autoencoder", training_step(autoencoder, [&] { return autoencoder.loss(images); })},
      {"transformer", training_step(transformer, [&] { return transformer.loss(text); })}};

  std::string name;
  for (int count = 0; std::cin >> name >> count;) {
    const std::clock_t start = std::clock();
    for (int i = 0; i < count; ++i) cases.at(name)();
    std::cout << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / count << '\n'
              << std::flush;
  }
}
