#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <wick/core/formula.hpp>
#include <wick/core/ops.hpp>
#include <wick/layers/init.hpp>
#include <wick/layers/module.hpp>
#include <wick/layers/transformer_layers.hpp>

// A layer is an operation from core/ops.hpp together with the tensors that it learns. Definitions
// and defaults are PyTorch's, except that images are (N, H, W, C).

namespace wick {

// (…, in_features) → (…, out_features)
class Linear final : public Module {
 public:
  Linear(int64_t in_features, int64_t out_features, bool with_bias = true);
  Tensor forward(const Tensor& x) override;

  Tensor weight;  // (out_features, in_features)
  Tensor bias;    // (out_features), or undefined
};

struct Conv2dOptions {
  int64_t stride = 1;
  int64_t padding = 0;
  bool bias = true;
  int64_t groups = 1;  // of channels, each of which is convolved alone
};

// (N, H, W, in_channels) → (N, P, Q, out_channels)
class Conv2d final : public Module {
 public:
  using Options = Conv2dOptions;

  Conv2d(int64_t in_channels, int64_t out_channels, int64_t kernel_size,
         const Conv2dOptions& options = {});
  Tensor forward(const Tensor& x) override;
  const Conv2dOptions& options() const { return options_; }

  Tensor weight;  // (out_channels, in_channels / groups, kernel_size, kernel_size)
  Tensor bias;    // (out_channels), or undefined

 private:
  Conv2dOptions options_;
};

// Normalises the last axis of (N, H, W, channels), or of (N, channels).
class BatchNorm2d final : public Module, public BatchNormState {
 public:
  explicit BatchNorm2d(int64_t channels, double epsilon = 1e-5, double running_momentum = 0.1);
  Tensor forward(const Tensor& x) override;
};

// A formula with its learnable parameters. `channels` is the size of the input's last axis, and is
// needed only if a parameter is declared `per channel`.
class Activation final : public Module {
 public:
  explicit Activation(Formula formula, int64_t channels = 0);
  explicit Activation(std::string_view formula, int64_t channels = 0)
      : Activation(Formula(formula), channels) {}
  Tensor forward(const Tensor& x) override;
  const Formula& formula() const { return formula_; }

 private:
  Formula formula_;
};

// For both kinds of pooling, a stride of 0 means the window's size.
class MaxPool2d final : public Module {
 public:
  explicit MaxPool2d(int64_t size, int64_t stride = 0, int64_t padding = 0)
      : size_(size), stride_(stride), padding_(padding) {}
  Tensor forward(const Tensor& x) override { return max_pool2d(x, size_, stride_, padding_); }

 private:
  int64_t size_, stride_, padding_;
};

class AvgPool2d final : public Module {
 public:
  explicit AvgPool2d(int64_t size, int64_t stride = 0, int64_t padding = 0)
      : size_(size), stride_(stride), padding_(padding) {}
  Tensor forward(const Tensor& x) override { return avg_pool2d(x, size_, stride_, padding_); }

 private:
  int64_t size_, stride_, padding_;
};

// (N, …) → (N, the product of the rest), in memory order, which for images is H, W, C. PyTorch's
// order is C, H, W, so with weights from there an image's order must be stated.
class Flatten final : public Module {
 public:
  enum class Order { hwc, chw };

  Flatten() = default;
  explicit Flatten(Order order) : order_(order) {}
  Tensor forward(const Tensor& x) override;

 private:
  std::optional<Order> order_;
};

// Modules applied in turn, and named "0", "1", …
//
//   Sequential net;
//   net.append<Linear>(2, 16);
//   net.append<Activation>("silu");
class Sequential final : public Module {
 public:
  template <class M, class... Args>
  M& append(Args&&... args) {
    return static_cast<M&>(append(std::make_unique<M>(std::forward<Args>(args)...)));
  }
  template <class M>  // NOLINTNEXTLINE(readability-redundant-typename): Clang 14 needs it
  M& append(int64_t inputs, int64_t outputs, int64_t size, const typename M::Options& options) {
    return static_cast<M&>(append(std::make_unique<M>(inputs, outputs, size, options)));
  }
  Module& append(std::unique_ptr<Module> module);

  Tensor forward(const Tensor& x) override;
  int64_t size() const { return std::ssize(modules_); }
  Module& operator[](int64_t index) const;

 private:
  std::vector<Module*> modules_;
};

}  // namespace wick
