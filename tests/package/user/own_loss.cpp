#include <wick/wick.hpp>

int main() {
  const wick::Tensor x = wick::unsqueeze(wick::linspace(-3, 3, 256), 1);
  const wick::Tensor y = wick::sin(x);
  wick::Sequential net;
  net.append<wick::Linear>(1, 32);
  net.append<wick::Activation>("gelu");
  net.append<wick::Linear>(32, 1);
  const auto loss = [](const wick::Tensor& a, const wick::Tensor& b) {
    return wick::mse_loss(a, b);
  };
  wick::fit(net, x, y, loss, {.epochs = 200, .batch_size = 32, .lr = 0.01});
  return loss(net(x), y).item() < 0.01 ? 0 : 1;
}
