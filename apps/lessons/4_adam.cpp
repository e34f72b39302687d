// Lesson 4: a perceptron and Adam. Read it with docs/lessons/4_adam.md.

#include "solutions/4_adam.hpp"

#include "lesson.hpp"

using namespace wick;

namespace {

struct Perceptron : Module {
  Linear& first = add<Linear>("first", 2, 16);
  Linear& second = add<Linear>("second", 16, 16);
  Linear& output = add<Linear>("output", 16, 2);

  // points: (N, 2) → logits: (N, 2)
  Tensor forward(const Tensor& x) override { return output(relu(second(relu(first(x))))); }
};

// Two arms of a spiral, which no straight line separates.
struct Spiral {
  Tensor points, labels;

  explicit Spiral(int64_t count) {
    std::vector<double> coordinates;
    std::vector<int64_t> arms;
    for (int64_t i = 0; i < count; ++i) {
      const double along = static_cast<double>(i) / static_cast<double>(count);
      const double radius = (i % 2 == 0 ? 2 : -2) * (0.1 + along);
      coordinates.push_back(radius * std::cos(7 * along));
      coordinates.push_back(radius * std::sin(7 * along));
      arms.push_back(i % 2);
    }
    points = Tensor::from(coordinates, Shape{count, 2}).to(DType::float32);
    labels = Tensor::from(arms);
  }
};

void train(Module& model, Optimizer& optimizer, const Spiral& data) {
  for (int step = 0; step <= 200; ++step) {
    optimizer.zero_grad();
    const Tensor loss = cross_entropy(model(data.points), data.labels);
    loss.backward();
    optimizer.step();
    if (step % 50 == 0) std::printf("  step %3d: loss %.4f\n", step, loss.item());
  }
}

void demonstrate() {
  const Spiral data(64);
  manual_seed(0);
  Perceptron one;
  std::printf("%s\nWith plain gradient descent:\n", summary(one, data.points).c_str());
  SGD sgd(one.parameters(), {.lr = 0.1});
  train(one, sgd, data);

  manual_seed(0);
  Perceptron other;
  std::puts("From the same weights, with Adam:");
  Adam adam(other.parameters(), {.lr = 0.01});
  train(other, adam, data);
  std::puts("");
}

// Exercise: what Adam takes from a parameter at step t = 1, 2, …, for a rate of 1. It updates the
// running means m and v, which start at zero. So far this is only the first of them.
Tensor adam_change(const Tensor& gradient, Tensor& m, [[maybe_unused]] Tensor& v,
                   [[maybe_unused]] int t) {
  m = 0.9 * m + 0.1 * gradient;
  return m;
}

std::string check(decltype(&adam_change) function) {
  Tensor w = Tensor::zeros({4}, DType::float64).set_requires_grad();
  Adam adam({w}, {.lr = 1});
  Tensor m = zeros_like(w);
  Tensor v = zeros_like(w);
  for (int t = 1; t <= 10; ++t) {
    const Tensor scales = Tensor::from({0, 0.01, 1, 100}, {}, DType::float64);
    const Tensor gradient = scales * Tensor::randn({4}, DType::float64);
    const Tensor before = w.detach().clone();
    adam.zero_grad();
    w.backward(gradient);
    adam.step();
    std::string fault = lesson::compare("At step " + std::to_string(t) + ", the change",
                                        function(gradient, m, v, t), before - w.detach());
    if (!fault.empty()) return fault;
  }
  return "";
}

}  // namespace

int main(int argc, char** argv) {
  demonstrate();
  return lesson::grade(argc, argv, check, adam_change, solution::adam_change);
}
