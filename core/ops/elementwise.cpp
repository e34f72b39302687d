#include <algorithm>
#include <array>

#include <wick/core/formula/program.hpp>
#include <wick/core/ops/support.hpp>

// Every elementwise operation is a formula, so its derivative comes from the rules in
// core/formula/primitives.hpp, and all of them share one forward and one backward pass.

namespace wick {
namespace {

using Function = std::shared_ptr<const formula::Function>;

// Runs a program over tensors that broadcast to `shape`. Those it does not read may be undefined.
Tensor run(const formula::Program& program, const std::vector<Tensor>& inputs, const Shape& shape) {
  kernels::Views views;
  for (const Tensor& x : inputs) views.push_back(view(x.defined() ? x : inputs.back()));
  Tensor y = empty_like(inputs.back(), shape);
  backend(y).map(program, views, {view(y)});
  return y;
}

// y = f(x₀, x₁, …)        dxᵢ = dy·∂f/∂xᵢ, summed over the axes along which xᵢ was broadcast
Tensor elementwise(const char* name, const Function& f, const std::vector<Tensor>& inputs) {
  require_operands(name, inputs);
  Shape shape;
  for (const Tensor& x : inputs) shape = broadcast_shapes(name, shape, x.shape());
  const Tensor y = run(f->value, inputs, shape);

  // Keep only the inputs that a wanted gradient reads: none at all, for a sum.
  const int count = f->value.inputs;
  std::vector<bool> wanted;
  std::vector<Shape> shapes;
  std::vector<Saved> saved(count, save({}));
  for (int i = 0; i < count; ++i) {
    wanted.push_back(inputs[i].requires_grad());
    shapes.push_back(inputs[i].shape());
    for (int j = 0; j < count; ++j) {
      if (wanted[i] && f->gradient[i].reads(j)) saved[j] = save(inputs[j]);
    }
  }

  return record(name, y, inputs, [f, count, wanted, shapes, saved](const Tensor& dy) {
    std::vector<Tensor> arguments;
    arguments.reserve(count + 1);
    for (const Saved& x : saved) arguments.push_back(*x);
    arguments.push_back(dy);

    Gradients gradients(count);
    for (int i = 0; i < count; ++i) {
      if (!wanted[i]) continue;
      const formula::Program& gradient = f->gradient[i];
      const bool is_dy = gradient.outputs[0] == count;
      gradients[i] = sum_to(is_dy ? dy : run(gradient, arguments, dy.shape()), shapes[i]);
    }
    return gradients;
  });
}

// A formula as a template argument, so that each is compiled once, at its first use.
template <size_t size>
struct Text {
  std::array<char, size> characters;
  constexpr Text(const char (&text)[size]) : characters(std::to_array(text)) {}
};

template <Text expression>
Tensor unary(const char* name, const Tensor& x) {
  static const Function f = formula::compile(expression.characters.data(), {"x"});
  return elementwise(name, f, {x});
}

template <Text expression>
Tensor binary(const char* name, const Tensor& a, const Tensor& b) {
  static const Function f = formula::compile(expression.characters.data(), {"a", "b"});
  return elementwise(name, f, {a, b});
}

Tensor scalar(double value, const Tensor& like) { return empty_like(like, {}).fill_(value); }

}  // namespace

Tensor operator+(const Tensor& a, const Tensor& b) { return binary<"a + b">("add", a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return binary<"a - b">("subtract", a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return binary<"a * b">("multiply", a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return binary<"a / b">("divide", a, b); }
Tensor operator+(const Tensor& a, double b) { return a + scalar(b, a); }
Tensor operator-(const Tensor& a, double b) { return a - scalar(b, a); }
Tensor operator*(const Tensor& a, double b) { return a * scalar(b, a); }
Tensor operator/(const Tensor& a, double b) { return a / scalar(b, a); }
Tensor operator+(double a, const Tensor& b) { return scalar(a, b) + b; }
Tensor operator-(double a, const Tensor& b) { return scalar(a, b) - b; }
Tensor operator*(double a, const Tensor& b) { return scalar(a, b) * b; }
Tensor operator/(double a, const Tensor& b) { return scalar(a, b) / b; }
Tensor operator-(const Tensor& x) { return unary<"-x">("negate", x); }

Tensor pow(const Tensor& base, const Tensor& exponent) {
  return binary<"a ^ b">("pow", base, exponent);
}
Tensor pow(const Tensor& base, double exponent) { return pow(base, scalar(exponent, base)); }
Tensor minimum(const Tensor& a, const Tensor& b) { return binary<"min(a, b)">("minimum", a, b); }
Tensor maximum(const Tensor& a, const Tensor& b) { return binary<"max(a, b)">("maximum", a, b); }

Tensor clamp(const Tensor& x, double low, double high) {
  require(low <= high, "clamp: the range {} to {} is empty", low, high);
  static const Function f =
      formula::compile("if(x < low, low, if(x > high, high, x))", {"x", "low", "high"});
  return elementwise("clamp", f, {x, scalar(low, x), scalar(high, x)});
}

Tensor abs(const Tensor& x) { return unary<"abs(x)">("abs", x); }
Tensor sqrt(const Tensor& x) { return unary<"sqrt(x)">("sqrt", x); }
Tensor exp(const Tensor& x) { return unary<"exp(x)">("exp", x); }
Tensor log(const Tensor& x) { return unary<"log(x)">("log", x); }
Tensor log1p(const Tensor& x) { return unary<"log1p(x)">("log1p", x); }
Tensor sin(const Tensor& x) { return unary<"sin(x)">("sin", x); }
Tensor cos(const Tensor& x) { return unary<"cos(x)">("cos", x); }
Tensor tanh(const Tensor& x) { return unary<"tanh(x)">("tanh", x); }
Tensor erf(const Tensor& x) { return unary<"erf(x)">("erf", x); }
Tensor relu(const Tensor& x) { return unary<"relu(x)">("relu", x); }
Tensor sigmoid(const Tensor& x) { return unary<"sigmoid(x)">("sigmoid", x); }
Tensor softplus(const Tensor& x) { return unary<"softplus(x)">("softplus", x); }

Tensor activation(const Tensor& x, const Formula& formula, const std::vector<Tensor>& parameters) {
  require(parameters.size() == formula.parameters().size(),
          "activation: {} has {} parameters, and {} were given", formula.name(),
          formula.parameters().size(), parameters.size());
  std::vector<Tensor> inputs = {x};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  return elementwise("activation", formula.function(), inputs);
}

}  // namespace wick
