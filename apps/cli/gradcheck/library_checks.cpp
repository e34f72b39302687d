#include <memory>
#include <utility>

#include <wick/apps/cli/gradcheck/checks.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/wick.hpp>

namespace wick::apps {
namespace {

using Tensors = const std::vector<Tensor>&;

// Distinct values from −2 to 2 in a random order, none of them 0. No two are close, even between
// tensors, so that finite differences cross no kink of abs, relu, maximum or max_pool2d.
std::vector<Tensor> spaced_values(const std::vector<Shape>& shapes, Device device) {
  int64_t count = 0;
  for (const Shape& shape : shapes) count += numel(shape);
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = 4 * (static_cast<double>(i) + 0.3) / static_cast<double>(count) - 2;
    std::swap(values[i], values[default_random().below(i + 1)]);
  }
  std::vector<Tensor> tensors;
  auto next = values.begin();
  for (const Shape& shape : shapes) {
    tensors.push_back(Tensor::from(std::vector(next, next + numel(shape)), shape).to(device));
    next += numel(shape);
  }
  return tensors;
}

class Checklist {
 public:
  explicit Checklist(Device device) : device_(device) {}

  void operation(const char* name, const std::vector<Shape>& shapes,
                 const TensorFunction& function) {
    checks.push_back({name, [=, device = device_] {
                        manual_seed(0);
                        return gradcheck(function, spaced_values(shapes, device));
                      }});
  }

  // `make` returns a pointer to a new module.
  template <class Make>
  void layer(const char* name, const Shape& input, int64_t max_elements, const Make& make) {
    checks.push_back({name, [=, device = device_] {
                        manual_seed(0);
                        const std::unique_ptr<Module> module = make();
                        // Ones and zeros would hide a term that was left out.
                        for (const auto& [unused, x] : module->state_dict()) {
                          if (x.dim() == 1) x.detach().copy_(Tensor::rand(x.shape()) + 0.5);
                        }
                        module->to(device);
                        return gradcheck(*module, spaced_values({input}, device)[0],
                                         {.max_elements = max_elements});
                      }});
  }

  std::vector<Check> checks;

 private:
  Device device_;
};

Tensor positive(const Tensor& x) { return x + 2.5; }

Tensor indices(const std::vector<int64_t>& values, const Tensor& beside) {
  return Tensor::from(values).to(beside.device());
}

void add_elementwise(Checklist& list) {
  const std::vector<Shape> two = {{2, 1, 3}, {4, 1}};
  list.operation("add", two, [](Tensors a) { return a[0] + a[1]; });
  list.operation("subtract", two, [](Tensors a) { return a[0] - a[1]; });
  list.operation("multiply", two, [](Tensors a) { return a[0] * a[1]; });
  list.operation("divide", two, [](Tensors a) { return a[0] / a[1]; });
  list.operation("pow", two, [](Tensors a) { return pow(positive(a[0]), a[1]); });
  list.operation("minimum", two, [](Tensors a) { return minimum(a[0], a[1]); });
  list.operation("maximum", two, [](Tensors a) { return maximum(a[0], a[1]); });

  const std::vector<Shape> one = {{3, 7}};
  list.operation("negate", one, [](Tensors a) { return -a[0]; });
  list.operation("arithmetic with numbers", one, [](Tensors a) {
    return (2 - a[0] * 3) * (1 + a[0] / 4) + 2 * (5 / (a[0] - 3)) + pow(a[0], 3);
  });
  list.operation("clamp", one, [](Tensors a) { return clamp(a[0], -1, 1); });

  list.operation("pow with numbers", one, [](Tensors a) {
    const Tensor x = positive(a[0]);
    return pow(x, 2) + pow(x, 0.5) + pow(x, -0.5) + pow(x, -1) + pow(2, x);
  });
  list.operation("where", two, [](Tensors a) { return where(a[0] > a[1], a[0] * 2, a[1]); });
  list.operation("dropout", one, [](Tensors a) {
    manual_seed(0);
    return dropout(a[0], 0.3);
  });

  using Named = std::pair<const char*, Tensor (*)(const Tensor&)>;
  for (const Named& f : std::vector<Named>{{"abs", abs},
                                           {"exp", exp},
                                           {"sin", sin},
                                           {"cos", cos},
                                           {"tanh", tanh},
                                           {"erf", erf},
                                           {"relu", relu},
                                           {"sigmoid", sigmoid},
                                           {"softplus", softplus}}) {
    list.operation(f.first, one, [f](Tensors a) { return f.second(a[0]); });
  }
  for (const Named& f :
       std::vector<Named>{{"sqrt", sqrt}, {"rsqrt", rsqrt}, {"log", log}, {"log1p", log1p}}) {
    list.operation(f.first, one, [f](Tensors a) { return f.second(positive(a[0])); });
  }
}

void add_shapes(Checklist& list) {
  const std::vector<Shape> one = {{2, 3, 5}};
  list.operation("sum", one, [](Tensors a) { return sum(a[0]); });
  list.operation("sum over axes", one, [](Tensors a) { return sum(a[0], {0, 2}); });
  list.operation("mean", one, [](Tensors a) { return mean(a[0]); });
  list.operation("mean over axes", one, [](Tensors a) { return mean(a[0], {1}, true); });
  list.operation("var", one, [](Tensors a) { return var(a[0], {0, 2}); });
  list.operation("squeeze and unsqueeze", {{2, 1}},
                 [](Tensors a) { return unsqueeze(squeeze(a[0]), 0); });
  list.operation("chunk", one, [](Tensors a) { return chunk(a[0], 2, -1)[1]; });
  list.operation("pad", one, [](Tensors a) { return pad(a[0], {2, -1, 0, 1}, 3); });
  list.operation("clone", one, [](Tensors a) { return a[0].clone(); });
  list.operation("reshape", one, [](Tensors a) { return reshape(a[0], {5, -1}); });
  list.operation("transpose", one, [](Tensors a) { return transpose(a[0], 0, 2); });
  list.operation("slice", one, [](Tensors a) { return slice(a[0], 2, 1, 5, 2); });
  list.operation("broadcast_to", {{3, 1}}, [](Tensors a) { return broadcast_to(a[0], {2, 3, 4}); });
  list.operation("cat", {{2, 3}, {2, 1}}, [](Tensors a) { return cat({a[0], a[1], a[0]}, 1); });
  list.operation("permute", one, [](Tensors a) { return permute(a[0], {1, 2, 0}); });
  list.operation("stack", {{2, 3}, {2, 3}}, [](Tensors a) { return stack({a[0], a[1], a[0]}, 1); });
  list.operation("max and min", one, [](Tensors a) { return max(a[0]) * min(a[0]); });
  list.operation("max and min along an axis", one,
                 [](Tensors a) { return max(a[0], 1).values * min(a[0], 1).values; });
  list.operation("triu and tril", one, [](Tensors a) { return triu(a[0], 1) - tril(a[0]); });
  list.operation("gather", {{2, 3}}, [](Tensors a) {
    return gather(a[0], 1, reshape(indices({2, 2, 0, 1}, a[0]), {2, 2}));
  });
  list.operation("embedding", {{4, 3}},
                 [](Tensors a) { return embedding(indices({3, 0, 3}, a[0]), a[0]); });
}

void add_networks(Checklist& list) {
  const Shape images = {2, 5, 6, 3};
  list.operation("matmul", {{3, 5}, {5, 2}}, [](Tensors a) { return matmul(a[0], a[1]); });
  list.operation("matmul of stacks", {{2, 1, 2, 3}, {3, 3, 2}},
                 [](Tensors a) { return matmul(a[0], a[1]); });
  list.operation("matmul of vectors", {{3}, {2, 3, 3}},
                 [](Tensors a) { return matmul(matmul(a[0], a[1]), a[0]); });
  list.operation("layer_norm", {{2, 2, 3}, {2, 3}, {2, 3}},
                 [](Tensors a) { return layer_norm(a[0], {2, 3}, a[1], a[2]); });
  list.operation("rms_norm", {{2, 2, 3}, {2, 3}},
                 [](Tensors a) { return rms_norm(a[0], {2, 3}, a[1]); });
  list.operation("rotary_positions", {{2, 3, 4}},
                 [](Tensors a) { return rotary_positions(a[0], 5); });
  list.operation("self_attention", {{2, 3, 12}}, [](Tensors a) {
    return self_attention(a[0], 2, {.is_causal = true, .rotary = true});
  });
  list.operation("scaled_dot_product_attention", {{2, 3, 2}, {2, 4, 2}, {4, 3}, {3, 4}},
                 [](Tensors a) {
                   return scaled_dot_product_attention(a[0], a[1], a[2],
                                                       {.attn_mask = a[3], .is_causal = true});
                 });
  list.operation("linear", {{2, 3, 5}, {4, 5}, {4}},
                 [](Tensors a) { return linear(a[0], a[1], a[2]); });
  list.operation("conv2d", {images, {2, 3, 3, 3}, {2}},
                 [](Tensors a) { return conv2d(a[0], a[1], a[2], 1, 1); });
  list.operation("conv2d with a stride", {images, {2, 3, 2, 5}},
                 [](Tensors a) { return conv2d(a[0], a[1], {}, 2, 2); });
  list.operation("conv2d in groups", {{2, 4, 3, 6}, {9, 2, 3, 3}, {9}},
                 [](Tensors a) { return conv2d(a[0], a[1], a[2], 2, 1, 3); });
  list.operation("max_pool2d", {images}, [](Tensors a) { return max_pool2d(a[0], 3, 2, 1); });
  list.operation("avg_pool2d", {images}, [](Tensors a) { return avg_pool2d(a[0], 3, 2, 1); });
  list.operation("log_softmax", {{3, 5}}, [](Tensors a) { return log_softmax(a[0]); });
  list.operation("softmax", {{3, 5}}, [](Tensors a) { return softmax(a[0], 0); });
  list.operation("cross_entropy", {{3, 5}},
                 [](Tensors a) { return cross_entropy(a[0], indices({4, 0, 4}, a[0])); });
  list.operation("cross_entropy, smoothed", {{3, 5}}, [](Tensors a) {
    return cross_entropy(a[0], indices({4, 0, 4}, a[0]), {Reduction::none, 0.2});
  });
  list.operation("nll_loss", {{3, 5}},
                 [](Tensors a) { return nll_loss(a[0], indices({4, 0, 4}, a[0])); });
  list.operation("binary_cross_entropy", {{3, 2}, {3, 2}},
                 [](Tensors a) { return binary_cross_entropy(sigmoid(a[0]), sigmoid(a[1])); });
  list.operation("binary_cross_entropy_with_logits", {{3, 2}, {3, 2}},
                 [](Tensors a) { return binary_cross_entropy_with_logits(a[0], a[1]); });
  list.operation("l1_loss", {{3, 2}, {3, 2}}, [](Tensors a) { return l1_loss(a[0], a[1]); });
  list.operation("mse_loss", {{3, 2}, {3, 2}}, [](Tensors a) { return mse_loss(a[0], a[1]); });
}

std::unique_ptr<Module> in_evaluation(std::unique_ptr<Module> module) {
  module->eval();
  return module;
}

void add_layers(Checklist& list) {
  using std::make_unique;
  constexpr int64_t all = 1000;
  const Shape images = {2, 5, 4, 3};
  list.layer("Linear", {4, 3}, all, [] { return make_unique<Linear>(3, 2); });
  list.layer("Conv2d", images, all, [] { return make_unique<Conv2d>(3, 2, 3); });
  list.layer("MaxPool2d", images, all, [] { return make_unique<MaxPool2d>(2); });
  list.layer("AvgPool2d", images, all, [] { return make_unique<AvgPool2d>(2); });
  list.layer("LayerNorm", {4, 3}, all, [] { return make_unique<LayerNorm>(3); });
  list.layer("RMSNorm", {4, 3}, all, [] { return make_unique<RMSNorm>(3); });
  list.layer("Flatten", images, all, [] { return make_unique<Flatten>(); });

  const auto norm = [] { return make_unique<BatchNorm2d>(3); };
  list.layer("BatchNorm2d", images, all, norm);
  list.layer("BatchNorm2d in evaluation", images, all, [=] { return in_evaluation(norm()); });

  const Formula learnable("a*x*sigmoid(b*x) where a=1 per channel, b=1");
  list.layer("Activation", images, all, [=] { return make_unique<Activation>(learnable, 3); });
  list.layer("Sequential", {4, 3}, all, [] {
    auto net = make_unique<Sequential>();
    net->append<Linear>(3, 5);
    net->append<Activation>("tanh");
    net->append<Linear>(5, 2);
    return net;
  });

  // These reach the fused convolution, norm and activation, and the shortcuts.
  const auto resnet = [=] { return make_unique<ResNet>(ResNetOptions{.depth = 8}, learnable); };
  list.layer("ResNet", {3, 3, 2, 3}, 2, resnet);
  list.layer("ResNet in evaluation", {1, 3, 2, 3}, 2, [=] { return in_evaluation(resnet()); });
}

}  // namespace

std::vector<Check> library_checks(Device device) {
  Checklist list(device);
  add_elementwise(list);
  add_shapes(list);
  add_networks(list);
  add_layers(list);

  std::vector<std::string> formulas = formula::builtin_names();
  // The functions that only a formula can spell.
  formulas.insert(formulas.end(), {"sinh(x)", "cosh(x)", "asinh(x)", "atan(x)", "sinc(x)",
                                   "erfc(x)", "x*floor(x)", "x*round(x)"});
  for (const std::string& text : formulas) {
    list.checks.push_back({"activation " + text, activation_check(Formula(text), device).run});
  }
  return list.checks;
}

}  // namespace wick::apps
