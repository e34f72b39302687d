#include <wick/core/ops/elementwise.hpp>

// Every elementwise operation is a formula, so its derivative comes from the rules in
// core/formula/primitives.hpp, and all of them share one forward and one backward pass.

namespace wick {
namespace {

// Runs a program over tensors that broadcast to y's shape. Those it does not read may be undefined.
Tensor run(const formula::Program& program, const std::vector<Tensor>& inputs, Tensor y) {
  kernels::Views views;
  for (const Tensor& x : inputs) views.push_back(view(x.defined() ? x : inputs.back()));
  launch<&Backend::map>(y.device(), program, views, {view(y)});
  return y;
}

template <FormulaText expression>
Tensor unary(const char* name, const Tensor& x) {
  require_operands(name, {x});
  return elementwise<expression>(name, {x});
}

}  // namespace

// y = f(x₀, x₁, …)        dxᵢ = dy·∂f/∂xᵢ, summed over the axes along which xᵢ was broadcast
Tensor elementwise(const char* name, const std::shared_ptr<const formula::Function>& f,
                   const std::vector<Tensor>& inputs) {
  const Call call(name, inputs);
  Shape shape;
  for (const Tensor& x : inputs) shape = broadcast_shapes(name, shape, x.shape());
  const Tensor y = run(f->value, inputs, empty_like(inputs.back(), shape));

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

  return call.record(y, [f, count, wanted, shapes, saved](const Tensor& dy) {
    bool may_overwrite = is_sole_owner(dy);  // which saves the last gradient a trip to memory
    std::vector<Tensor> arguments;
    arguments.reserve(count + 1);
    for (const Saved& x : saved) arguments.push_back(*x);
    arguments.push_back(dy);

    Gradients gradients(count);
    for (int i = 0; i < count; ++i) {
      if (!wanted[i]) continue;
      const formula::Program& gradient = f->gradient[i];
      const bool is_dy = gradient.outputs[0] == count;
      may_overwrite = may_overwrite && !is_dy;
      const bool is_last = std::count(wanted.begin() + i, wanted.end(), true) == 1;
      const Tensor dx =
          is_dy ? dy : run(gradient, arguments, may_overwrite && is_last ? dy : empty_like(dy));
      gradients[i] = sum_to(dx, shapes[i]);
    }
    return gradients;
  });
}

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
  require(parameters.size() == formula.parameters().size(),
          "activation: {} has {} parameters, and {} were given", formula.name(),
          formula.parameters().size(), parameters.size());
  Call call("activation", {x}, {{"formula", &formula}});
  call.inputs.insert(call.inputs.end(), parameters.begin(), parameters.end());
  require_operands(call);
  return call.result(elementwise(call.name, formula.function(), call.inputs));
}

}  // namespace wick
