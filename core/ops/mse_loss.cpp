#include <wick/core/ops/support.hpp>

namespace wick {

Tensor l1_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options) {
  require_operands("l1_loss", {prediction, target});
  require(prediction.shape() == target.shape(), "l1_loss: the prediction is {} and the target {}",
          prediction.shape(), target.shape());
  return reduce_losses(abs(prediction - target), options.reduction);
}

Tensor mse_loss(const Tensor& prediction, const Tensor& target, const LossOptions& options) {
  require_operands("mse_loss", {prediction, target});
  // Broadcasting (N, 1) against (N) would compare every prediction with every target.
  require(prediction.shape() == target.shape(), "mse_loss: the prediction is {} and the target {}",
          prediction.shape(), target.shape());
  const Tensor error = prediction - target;
  return reduce_losses(error * error, options.reduction);
}

}  // namespace wick
