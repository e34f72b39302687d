// Lesson 8: from the naive kernel to the fast one. Read it with docs/lessons/8_kernels.md.

#include "solutions/8_kernels.hpp"

#include <array>
#include <chrono>

#include "counted.hpp"
#include "lesson.hpp"

using namespace wick;

namespace {

using lesson::Counted;

// Runs the convolution where its tensors are, for about a fifth of a second.
void time_convolution(const char* name, const Tensor& x, const Tensor& weight,
                      const Tensor& reference) {
  using Clock = std::chrono::steady_clock;
  Tensor y = conv2d(x, weight, {}, 1, 1).to(Device::cpu());  // the first call sets things up
  const auto start = Clock::now();
  double seconds = 0;
  int calls = 0;
  for (; seconds < 0.2; ++calls) {
    y = conv2d(x, weight, {}, 1, 1).to(Device::cpu());
    seconds = std::chrono::duration<double>(Clock::now() - start).count();
  }
  const auto flops = static_cast<double>(2 * y.numel() * x.size(3) * 3 * 3);
  const double error = (sum(abs(y - reference)) / sum(abs(reference))).item();
  std::printf("%-10s %9.3f %9.1f %9.0e\n", name, 1e3 * seconds / calls,
              1e-9 * flops * calls / seconds, error);
}

void demonstrate() {
  const Tensor x = Tensor::randn({2, 16, 16, 32});
  const Tensor weight = Tensor::randn({32, 32, 3, 3});
  set_num_threads(1);

  std::puts("kernels           ms   GFLOP/s     error");
  set_kernels(Kernels::reference);
  const Tensor reference = conv2d(x, weight, {}, 1, 1);
  time_convolution("reference", x, weight, reference);
  set_kernels(Kernels::fast);
  time_convolution("fast", x, weight, reference);
  try {
    time_convolution("cuda", x.to(Device::cuda()), weight.to(Device::cuda()), reference);
  } catch (const Error& error) {
    std::printf("cuda: %s\n", error.what());
  }
  std::puts("");
}

// Exercise: slide a filter g of three over four inputs d, with four multiplications and not six.
// You have +, −, * and half().
std::array<Counted, 2> two_outputs(std::array<Counted, 4> d, std::array<Counted, 3> g) {
  return {d[0] * g[0] + d[1] * g[1] + d[2] * g[2], d[1] * g[0] + d[2] * g[1] + d[3] * g[2]};
}

std::string check(decltype(&two_outputs) function) {
  const auto [first, second] = function({{{2}, {3}, {5}, {7}}}, {{{1}, {10}, {100}}});
  const int count = Counted::multiplications;
  std::string fault = lesson::compare("The outputs", Tensor::from({first.value, second.value}),
                                      Tensor::from({532, 753}));
  if (!fault.empty() || count <= 4) return fault;
  return "The outputs are right, and took " + std::to_string(count) + " multiplications.";
}

}  // namespace

int main(int argc, char** argv) {
  demonstrate();
  return lesson::grade(argc, argv, check, two_outputs, solution::two_outputs);
}
