// Lesson 1: tensors. Read it with docs/lessons/1_tensors.md.

#include "solutions/1_tensors.hpp"

#include "lesson.hpp"

using namespace wick;

namespace {

using lesson::show;

void demonstrate() {
  const Tensor x = Tensor::from({1, 2, 3, 4, 5, 6}, Shape{2, 3});
  show("Six numbers, read as two rows of three:", x);
  show("reshape reads the same six as three rows of two:", reshape(x, {3, 2}));
  show("transpose has to move them:", transpose(x));

  Tensor original = Tensor::zeros({3});
  const Tensor shared = original;
  const Tensor separate = original.clone();
  original.fill_(7);
  show("A copy of the handle sees a change:", shared);
  show("A clone does not:", separate);

  const Tensor row = Tensor::from({10, 20, 30});
  const Tensor column = Tensor::from({100, 200}, Shape{2, 1});
  show("[2, 3] + [3] repeats the row:", x + row);
  show("[2, 1] + [3] repeats both:", column + row);
  show("A sum along axis 1 removes that axis:", sum(x, {1}));

  try {
    show("This is never shown.", x + Tensor::ones({2}));
  } catch (const Error& error) {
    std::printf("[2, 3] + [2] is an error:\n%s\n\n", error.what());
  }
}

// Exercise: the distance from each of N points to each of M others, without a loop.
// a: (N, D)   b: (M, D)   result: (N, M)
Tensor distances(const Tensor& a, const Tensor& b) {
  const Tensor difference = a - b;  // pairs point i only with point i
  return sqrt(sum(difference * difference, {-1}));
}

std::string check(decltype(&distances) function) {
  const Tensor a = Tensor::from({0, 0, 3, 4}, Shape{2, 2});
  const Tensor b = Tensor::from({0, 4, 6, 8}, Shape{2, 2});
  const Tensor expected = Tensor::from({4, 10, 3, 5}, Shape{2, 2});
  std::string fault = lesson::compare("The result", function(a, b), expected);
  if (!fault.empty()) return fault;

  const Tensor one = Tensor::from({1, 1, 1}, Shape{1, 3});
  const Tensor two = Tensor::from({2, 3, 3, 3, 4, 7}, Shape{2, 3});
  return lesson::compare("With N = 1, M = 2 and D = 3, the result", function(one, two),
                         Tensor::from({3, 7}, Shape{1, 2}));
}

}  // namespace

int main(int argc, char** argv) {
  demonstrate();
  return lesson::grade(argc, argv, check, distances, solution::distances);
}
