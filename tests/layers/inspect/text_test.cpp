#include <limits>
#include <sstream>

#include <wick/tests/support/tensors.hpp>

namespace wick::test {
namespace {

// The elements alone, without what follows them in parentheses.
std::string elements_of(const Tensor& x) {
  const std::string text = to_string(x);
  return text.substr(0, text.rfind("  ("));
}

int64_t occurrences(const std::string& text, const std::string& part) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_CASE("a tensor prints its elements in aligned rows") {
  CHECK(elements_of(tensor({1, -20, 3, 4}, Shape{2, 2})) == "[[  1, -20],\n [  3,   4]]");
  CHECK(elements_of(counting({2, 1, 2})) == "[[[0, 1]],\n\n [[2, 3]]]");
  CHECK(elements_of(tensor({0.5, -1})) == "[ 0.5000, -1.0000]");
  CHECK(elements_of(tensor({1e-7, 1})) == "[1.0000e-07, 1.0000e+00]");
  CHECK(elements_of(tensor({3e30})) == "[3.0000e+30]");
  CHECK(elements_of(tensor({-NAN, -INFINITY, -0.0})) == "[ nan, -inf,    0]");
  CHECK(elements_of(indices({std::numeric_limits<int64_t>::max()})) == "[9223372036854775807]");
  CHECK(elements_of(Tensor::from(std::vector<uint8_t>{65, 255})) == "[ 65, 255]");
}

TEST_CASE("a tensor prints its dtype, shape and origin") {
  Tensor x = Tensor::from({1, 2});
  CHECK(to_string(x) == "[1, 2]  (float32 [2])");
  CHECK(to_string(x.set_requires_grad()) == "[1, 2]  (float32 [2], requires grad)");
  CHECK(to_string(Tensor::zeros({3, 0}, DType::int64)) == "[]  (int64 [3, 0])");
  std::ostringstream stream;
  stream << sum(x) << ' ' << x.grad();
  CHECK(stream.str() == "3  (float32 [], from sum) undefined");
}

TEST_CASE("long rows wrap, and a large tensor shows its corners") {
  const std::string wrapped = elements_of(counting({1000}));
  CHECK(occurrences(wrapped, ",") == 999);
  std::istringstream lines(wrapped);
  for (std::string line; std::getline(lines, line);) CHECK(line.size() <= 80);

  CHECK(elements_of(counting({1001})) == "[   0,    1,    2, ...,  998,  999, 1000]");
  CHECK(elements_of(counting({1001, 1})) ==
        "[[   0],\n [   1],\n [   2],\n ...,\n [ 998],\n [ 999],\n [1000]]");
}

TEST_CASE("DOT has a node for each tensor and an arrow for each use") {
  const Tensor x = leaf({1, 2, 3});
  const Tensor square = x * x;
  const Tensor y = sum(square + tensor({1}));
  const NamedTensors names = {
      {"x", x}, {"square", square}, {"constant", tensor({1})}, {"none", {}}};
  const std::string dot = to_dot(y, names);
  CHECK(dot.substr(dot.find("  n0")) == R"(  n0 [label="sum\n[]"];
  n1 -> n0;
  n1 [label="add\n[3]"];
  n2 -> n1;
  n2 [label="square\nmultiply\n[3]"];
  n3 -> n2;
  n3 -> n2;
  n3 [label="x\n[3]", style=filled, fillcolor=lightblue];
}
)");
  y.backward();
  CHECK(to_dot(y, names) == dot);
  CHECK(occurrences(to_dot(x), "label") == 1);
  CHECK_ERROR("has no graph", to_dot(x.detach()));
}

TEST_CASE("names stay text in DOT") {
  const Tensor x = leaf({1});
  const Tensor y =
      record("a\"];\nb", x.detach(), {x}, [](const Tensor& dy) { return Gradients{dy}; });
  const std::string dot = to_dot(y, {{R"(<β> &lt; \N\)", x}});
  CHECK(contains(dot, R"(label="a\"]; b\n[1]")"));
  CHECK(contains(dot, R"(label="<β> &amp;lt; \\N\\\n[1]")"));
}

TEST_CASE("DOT draws a long chain, and shared branches once") {
  Tensor y = leaf({1});
  for (int i = 0; i < 20000; ++i) y = record("link", y.detach(), {y, y}, nullptr);
  CHECK(occurrences(to_dot(y), "label") == 20001);
}

}  // namespace
}  // namespace wick::test
