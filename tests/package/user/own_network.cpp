#include <wick/wick.hpp>

int main() {
  const wick::DataSplits data = wick::load_data("fashion-mnist");
  wick::Sequential net;
  net.append<wick::Flatten>();
  net.append<wick::Linear>(784, 64);
  net.append<wick::Activation>("gelu");
  net.append<wick::Linear>(64, 10);
  wick::fit(net, data, {.epochs = 1});
  return wick::evaluate(net, data.test, data.normalization).accuracy > 0.6 ? 0 : 1;
}
