// Lesson 5: convolution and its two gradients. Read it with docs/lessons/5_convolution.md.

#include "solutions/5_convolution.hpp"

#include "lesson.hpp"

using namespace wick;

namespace {

// One grey image or one filter, without its axes of size 1.
void show_plane(const char* label, const Tensor& x, int64_t size) {
  lesson::show(label, reshape(x.detach(), {size, size}));
}

void demonstrate() {
  // clang-format off
  Tensor x = Tensor::from({0, 0, 1, 1, 1,
                           0, 0, 1, 1, 1,
                           0, 0, 2, 2, 2,
                           0, 0, 2, 2, 2,
                           0, 0, 2, 2, 2}, Shape{1, 5, 5, 1});
  Tensor weight = Tensor::from({-1, 0, 1,
                                -2, 0, 2,
                                -1, 0, 1}, Shape{1, 1, 3, 3});
  // clang-format on
  const Tensor y = conv2d(x.set_requires_grad(), weight.set_requires_grad());
  show_plane("An image:", x, 5);
  show_plane("A filter, right minus left:", weight, 3);
  show_plane("It fits in 3x3 places, and finds the vertical edge:", y, 3);

  const Tensor dy = Tensor::from({1, 0, 0, 0, 0, 0, 0, 0, 0}, y.shape());
  y.backward(dy);
  show_plane("Send a gradient of 1 back through the first output alone:", dy, 3);
  show_plane("The image's gradient is the filter, stamped where it lay:", x.grad(), 5);
  show_plane("The filter's gradient is the patch that it lay on:", weight.grad(), 3);
}

// Exercise: the filters for which conv2d(dy, filters) is the gradient of conv2d(x, weight) with
// respect to x, both with a padding of 1.        weight: (O, I, 3, 3)   result: (I, O, 3, 3)
Tensor backward_filters(const Tensor& weight) {
  const int64_t outputs = weight.size(0);
  const int64_t inputs = weight.size(1);
  Tensor filters = Tensor::empty({inputs, outputs, 3, 3});
  const auto from = weight.data<float>();
  const auto to = filters.mutable_data<float>();
  for (int64_t o = 0; o < outputs; ++o) {
    for (int64_t i = 0; i < inputs; ++i) {
      for (int64_t r = 0; r < 3; ++r) {
        for (int64_t s = 0; s < 3; ++s) {
          const int64_t at = ((o * inputs + i) * 3 + r) * 3 + s;  // of weight[o, i, r, s]
          to[at] = from[at];
        }
      }
    }
  }
  return filters;
}

std::string check(decltype(&backward_filters) function) {
  // One channel needs half of the answer, and several need the rest.
  for (const auto& [inputs, outputs] : {std::pair{1, 1}, {2, 3}}) {
    Tensor x = Tensor::randn({1, 2, 2, inputs}).set_requires_grad();
    const Tensor weight = Tensor::randn({outputs, inputs, 3, 3});
    const Tensor dy = Tensor::randn({1, 2, 2, outputs});
    conv2d(x, weight, {}, 1, 1).backward(dy);
    const Tensor dx = conv2d(dy, function(weight), {}, 1, 1);
    std::string fault =
        lesson::compare(inputs == 1 ? "With one channel, dx" : "With several channels, dx",
                        reshape(dx, {-1}), reshape(x.grad(), {-1}));
    if (!fault.empty()) return fault;
  }
  return "";
}

}  // namespace

int main(int argc, char** argv) {
  demonstrate();
  return lesson::grade(argc, argv, check, backward_filters, solution::backward_filters);
}
