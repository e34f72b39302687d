// Lesson 7: your own operation and activation. Read it with docs/lessons/7_operation.md.

#include "solutions/7_operation.hpp"

#include "lesson.hpp"

using namespace wick;

namespace {

// y = x³        dx = 3x² dy
Tensor cube(const Tensor& x) {
  const Tensor value = x.detach();
  return record("cube", value * value * value, {x},
                [x = save(x)](const Tensor& dy) { return Gradients{3 * *x * *x * dy}; });
}

void demonstrate() {
  Tensor x = Tensor::from({-2, 0.5, 3}).set_requires_grad();
  const Tensor y = cube(x);
  sum(y).backward();
  lesson::show("An operation of our own:", y);
  lesson::show("Its gradient:", x.grad());
  const auto function = [](const std::vector<Tensor>& a) { return cube(a[0]); };
  std::printf("It %s the gradient check.\n\n", gradcheck(function, {x}) ? "passes" : "fails");

  Activation snake("x + sin(a*x)^2 / a where a=1");
  sum(snake(x)).backward();
  lesson::show("A formula needs no backward function. The gradient for its parameter:",
               snake.parameters()[0].grad());
  const ResNet model({.depth = 8}, snake.formula());
  const size_t added = model.parameters().size() - ResNet({.depth = 8}).parameters().size();
  std::printf("A ResNet-8 with it learns %zu of them.\n\n", added);

  try {
    const DetectAnomaly detect_anomaly;
    sum(log(cube(x))).backward();
  } catch (const Error& error) {
    std::printf("Where does the NaN in sum(log(cube(x))) come from?\n%s\n\n", error.what());
  }
}

// Exercise: y = x / (1 + |x|). The forward pass is right, and the backward pass is not.
Tensor softsign(const Tensor& x) {
  const Tensor value = x.detach();
  return record("softsign", value / (1 + abs(value)), {x},
                [x = save(x)](const Tensor& dy) { return Gradients{dy / (1 + abs(*x))}; });
}

std::string check(decltype(&softsign) function) {
  Tensor x = (3 * Tensor::randn({lesson::random_between(3, 6)})).set_requires_grad();
  const Tensor y = function(x);
  std::string fault = lesson::compare("y", y, x / (1 + abs(x)));
  if (!fault.empty()) return fault;

  const Tensor one_node =
      record("softsign", y.detach(), {x}, [](const Tensor& dy) { return Gradients{dy}; });
  if (to_dot(y) != to_dot(one_node)) {
    return "y must come from x by one record(\"softsign\", …), with your own backward function.";
  }
  return gradcheck([&](const std::vector<Tensor>& a) { return function(a[0]); }, {x}).message;
}

}  // namespace

int main(int argc, char** argv) {
  demonstrate();
  return lesson::grade(argc, argv, check, softsign, solution::softsign);
}
