#include <wick/core/require.hpp>
#include <wick/layers/init.hpp>
#include <wick/layers/layers.hpp>
#include <wick/models/families.hpp>

// A multilayer perceptron. It has no norms and no shortcuts, so everything rests on the activation.

namespace wick {
namespace {

// y = dropout(f(x Wᵀ + b))
class HiddenLayer : public Module {
 public:
  HiddenLayer(int64_t inputs, int64_t width, const ModelOptions& options)
      : fc_(add<Linear>("fc", inputs, width)),
        act_(add<Activation>("act", options.activation, width)),
        dropout_(add<Dropout>("dropout", options.dropout)) {
    init::kaiming_normal_(fc_.weight);
  }

  Tensor forward(const Tensor& x) override { return dropout_(act_(fc_(x))); }

 private:
  Linear& fc_;
  Activation& act_;
  Dropout& dropout_;
};

class Perceptron : public Module {
 public:
  Perceptron(int64_t depth, int64_t width, const ModelOptions& options)
      : layers_(add<Sequential>("layers")), fc_(add<Linear>("fc", width, options.classes)) {
    for (int64_t i = 0; i < depth; ++i) {
      layers_.append<HiddenLayer>(i == 0 ? numel(options.image_shape) : width, width, options);
    }
  }

  // (N, H, W, C) → (N, H·W·C) → (N, width) → (N, classes)
  Tensor forward(const Tensor& images) override {
    return fc_(layers_(Flatten(Flatten::Order::hwc).forward(images)));
  }

 private:
  Sequential& layers_;
  Linear& fc_;
};

}  // namespace

Family mlp_family() {
  const auto spell = [](const std::string& name) -> std::string {
    const std::vector<int64_t> n = numbers_in(name, "mlp#x#");
    if (n.empty()) return "";
    require(n[0] >= 1 && n[0] <= 1000 && n[1] >= 1 && n[1] <= 1'000'000,
            "{}: the depth must be from 1 to 1,000, and the width from 1 to 1,000,000", name);
    return fmt::format("mlp{}x{}", n[0], n[1]);
  };
  const auto build = [](const ModelOptions& options) {
    const std::vector<int64_t> n = numbers_in(options.name, "mlp#x#");
    return std::make_unique<Perceptron>(n[0], n[1], options);
  };
  const auto title = [](const std::string& name) {
    const std::vector<int64_t> n = numbers_in(name, "mlp#x#");
    return ModelTitle{"MLP-", n[0], fmt::format("×{}", n[1])};
  };
  return {
      .names = "mlpDxW (D hidden layers of width W)",
      .spell = spell,
      .build = build,
      .recipe = {.optimizer = "adamw", .weight_decay = 0.05, .schedule = "cosine", .warmup = 0.5},
      .title = title,
      .first_weights = "drawn from He’s normal distribution for the hidden layers"};
}

}  // namespace wick
