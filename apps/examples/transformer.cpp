// Trains a transformer to predict the next byte of a text, and has it go on from the first bytes.
//
//   transformer FILE [STEPS]

#include "transformer.hpp"

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  constexpr int64_t context = Transformer::context;
  std::ifstream file(argc > 1 ? argv[1] : "", std::ios::binary);
  const std::vector<uint8_t> content(std::istreambuf_iterator<char>(file), {});
  const int64_t steps = argc > 2 ? std::stoll(argv[2]) : 500;
  if (std::ssize(content) <= context) {
    std::cerr << "error: name a text file of more than " << context << " bytes\n";
    return 1;
  }
  const wick::Tensor text = wick::Tensor::from(content).to(wick::DType::int64);
  Transformer net;
  wick::AdamW optimizer(net.parameters());

  for (int64_t step = 0; step < steps; ++step) {
    std::vector<wick::Tensor> passages(32);
    for (wick::Tensor& passage : passages) {
      const int64_t start = wick::default_random().below(text.numel() - context);
      passage = slice(text, 0, start, start + context + 1);
    }
    const wick::Tensor loss = net.loss(stack(passages));
    optimizer.zero_grad();
    loss.backward();
    wick::clip_grad_norm(net.parameters(), 1);
    optimizer.set_lr(wick::scheduled_lr(wick::Schedule::cosine, 0.01, step, steps, 20));
    optimizer.step();
    if (step % 50 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  // The largest logit after adding Gumbel noise is a draw from the softmax.
  const wick::NoGrad no_grad;
  wick::Tensor written = reshape(slice(text, 0, 0, 8), {1, -1});
  for (int i = 0; i < 200; ++i) {
    const wick::Tensor logits = slice(net(slice(written, 1, -context, 1000)), 1, -1, context);
    written = wick::cat({written, argmax(logits - log(-log(rand_like(logits))), -1)}, 1);
  }
  for (const uint8_t byte : written.to_vector<uint8_t>()) std::cout << static_cast<char>(byte);
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
