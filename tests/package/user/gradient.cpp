#include <wick/wick.hpp>

int main() {
  wick::Tensor x = wick::Tensor::from({1.0, 2.0, 3.0});
  x.set_requires_grad();
  wick::Tensor y = wick::sum(x * x);
  y.backward();
  return y.item() == 14 && x.grad().to_vector<double>()[2] == 6 ? 0 : 1;
}
