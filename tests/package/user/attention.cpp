// Trains one causal attention layer to count, and checks its gradients.

#include <wick/wick.hpp>

struct Counter : wick::Module {
  wick::Embedding& tokens = add<wick::Embedding>("tokens", 11, 8);
  wick::LayerNorm& norm = add<wick::LayerNorm>("norm", 8);
  wick::Dropout& dropout = add<wick::Dropout>("dropout", 0.1);
  wick::Linear& head = add<wick::Linear>("head", 8, 11);

  // (N, T) → (N, T, 11)
  wick::Tensor forward(const wick::Tensor& indices) override {
    const wick::Tensor x = norm(tokens(indices));
    const wick::Tensor place = wick::arange(x.size(1));
    const wick::Tensor visible = wick::reshape(place, {-1, 1}) >= place;
    const wick::Tensor products = wick::matmul(x, wick::transpose(x, 1, 2));
    return head(dropout(wick::matmul(wick::softmax(wick::where(visible, products, -1e9)), x)));
  }
};

int main() {
  Counter net;
  const wick::Tensor indices = wick::reshape(wick::arange(10), {2, 5});
  wick::AdamW optimizer(net.parameters(), {.lr = 0.05});
  wick::Tensor loss;
  for (int step = 0; step < 100; ++step) {
    loss = wick::cross_entropy(wick::reshape(net(indices), {10, 11}), wick::arange(10) + 1);
    optimizer.zero_grad();
    loss.backward();
    wick::clip_grad_norm(net.parameters(), 1.0);
    optimizer.step();
  }
  net.eval();
  return loss.item() < 0.5 && wick::gradcheck(net, indices) ? 0 : 1;
}
