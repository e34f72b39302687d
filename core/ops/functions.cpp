#include <wick/core/ops/elementwise.hpp>

// Functions of each element of one tensor.

namespace wick {
namespace {

template <FormulaText expression>
Tensor unary(const char* name, const Tensor& x) {
  require_operands(name, {x});
  return elementwise<expression>(name, {x});
}

}  // namespace

Tensor abs(const Tensor& x) { return unary<"abs(a)">("abs", x); }
Tensor sqrt(const Tensor& x) { return unary<"sqrt(a)">("sqrt", x); }
Tensor rsqrt(const Tensor& x) { return unary<"1/sqrt(a)">("rsqrt", x); }
Tensor exp(const Tensor& x) { return unary<"exp(a)">("exp", x); }
Tensor log(const Tensor& x) { return unary<"log(a)">("log", x); }
Tensor log1p(const Tensor& x) { return unary<"log1p(a)">("log1p", x); }
Tensor sin(const Tensor& x) { return unary<"sin(a)">("sin", x); }
Tensor cos(const Tensor& x) { return unary<"cos(a)">("cos", x); }
Tensor tanh(const Tensor& x) { return unary<"tanh(a)">("tanh", x); }
Tensor erf(const Tensor& x) { return unary<"erf(a)">("erf", x); }
Tensor relu(const Tensor& x) { return unary<"relu(a)">("relu", x); }
Tensor sigmoid(const Tensor& x) { return unary<"sigmoid(a)">("sigmoid", x); }
Tensor softplus(const Tensor& x) { return unary<"softplus(a)">("softplus", x); }

Tensor activation(const Tensor& x, const Formula& formula, const std::vector<Tensor>& parameters) {
  if (is_traced()) return traced("activation", activation, x, formula, parameters);
  require(parameters.size() == formula.parameters().size(),
          "activation: {} has {} parameters, and {} were given", formula.name(),
          formula.parameters().size(), parameters.size());
  std::vector<Tensor> inputs = {x};
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  require_operands("activation", inputs);
  return elementwise("activation", formula.function(), inputs);
}

}  // namespace wick
