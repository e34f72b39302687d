#include <wick/core/observer.hpp>
#include <wick/core/ops/support.hpp>
#include <wick/core/random.hpp>
#include <wick/layers/transformer_layers.hpp>

namespace wick {

LayerNorm::LayerNorm(int64_t features, double eps, bool with_bias)
    : features_(features), eps_(eps) {
  require(features > 0 && eps >= 0,
          "LayerNorm: the size {} must be positive, and eps {} not negative", features, eps);
  weight = register_parameter("weight", Tensor::ones({features}));
  bias = register_parameter("bias", with_bias ? Tensor::zeros({features}) : Tensor());
}

Tensor LayerNorm::forward(const Tensor& x) {
  return layer_norm(x, {features_}, weight, bias, eps_);
}

RMSNorm::RMSNorm(int64_t features, double eps) : features_(features), eps_(eps) {
  require(features > 0 && eps >= 0,
          "RMSNorm: the size {} must be positive, and eps {} not negative", features, eps);
  weight = register_parameter("weight", Tensor::ones({features}));
}

Embedding::Embedding(int64_t count, int64_t features) {
  require(count > 0 && features > 0, "Embedding: the sizes {} and {} must be positive", count,
          features);
  weight = register_parameter("weight", Tensor::randn({count, features}));
}

Dropout::Dropout(double p)
    : p_(p),
      seed_(default_random().bits()),
      seeding_(latest_seeding()),
      calls_(register_buffer("calls", Tensor::zeros({}, DType::int64), false)) {
  require(p >= 0 && p <= 1, "Dropout: the probability {} is not from 0 to 1", p);
}

Tensor Dropout::forward(const Tensor& x) {
  if (!is_training() || p_ == 0) return dropout(x, p_, false);
  Tensor draw;
  {
    const Unobserved unobserved;  // counting has no place in a trace
    follow_seed();
    draw = calls_ + 1;
    calls_.copy_(draw);
  }
  return dropout_by(x, p_, seed_, draw);
}

// A step may call the layer several times, so each has a range of counts to itself.
void Dropout::set_step(int64_t step) {
  constexpr double calls_per_step = 0x1p20;
  require(step >= 0, "Dropout: there is no step {}", step);
  follow_seed();
  calls_.fill_(static_cast<double>(step) * calls_per_step);
}

// The count is uploaded, so recording this for a replay fails, and does not freeze the mask.
void Dropout::follow_seed() {
  if (latest_seeding() <= seeding_) return;
  calls_.copy_(Tensor::zeros({}, DType::int64));
  seed_ = default_random().bits();
  seeding_ = latest_seeding();
}

}  // namespace wick
