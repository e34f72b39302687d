#include <iostream>

#include <core/tensor.hpp>

int main() {
  const auto function = [](const std::vector<Tensor>& a) { return cube(a[0]); };
  const GradcheckResult result = gradcheck(function, {Tensor::randn({2, 3})});
  if (!result) std::cerr << result.message << '\n';
  return result ? 0 : 1;
}
