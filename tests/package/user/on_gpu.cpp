#include <wick/wick.hpp>

// Only compiled and linked, since running it takes a GPU.
int main() {
  const wick::Device gpu = wick::Device::cuda();
  wick::set_tf32(true);
  wick::ResNet net;
  net.to(gpu);  // before making its optimizer
  wick::Tensor logits = net(wick::Tensor::randn({128, 32, 32, 3}).to(gpu));
  return logits.device() == gpu ? 0 : 1;
}
