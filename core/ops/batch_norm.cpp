#include <wick/core/ops/fused.hpp>

namespace wick {

// Over the M values of each channel, with σ = √(variance + eps) and x̂ = (x − mean) / σ:
//
//   y = x̂·weight + bias
//   dweight = Σ dy·x̂        dbias = Σ dy        dx = weight/σ · (dy − dbias/M − x̂·dweight/M)
//
// In evaluation the mean and variance are constants, and dx = weight/σ · dy.
Tensor batch_norm(const Tensor& x, const BatchNormState& state, bool training) {
  const Call call("batch_norm",
                  {x, state.weight, state.bias, state.running_mean, state.running_var},
                  {{"training", training}, {"eps", state.eps}, {"momentum", state.momentum}});
  static const auto identity = formula::compile("x", {"x"});
  return call.result(batch_norm(call.name, x, state, training, {identity, {}, {}}));
}

Tensor batch_norm(const char* name, const Tensor& x, const BatchNormState& state, bool training,
                  const NormTail& tail) {
  const NormInputs norm(x, state, training, tail);
  if (training) launch<&Backend::moments>(x.device(), view(x), norm.moments_for_kernel(state));
  const Tensor y = empty_like(x);
  launch<&Backend::normalize>(x.device(), view(x), norm.for_kernel(), view(y));

  const auto backward = [norm, x = save(x)](const Tensor& dy) {
    const NormSums sums = norm.gradient_sums(*x, dy);
    const Tensor dx = empty_like(dy);
    launch<&Backend::normalize_gradient>(dy.device(), view(*x), norm.for_kernel(),
                                         sums.for_kernel(), view(dx));
    Gradients gradients = {dx, sums.dweight, sums.dbias};
    gradients.insert(gradients.end(), sums.dparameters.begin(), sums.dparameters.end());
    return gradients;
  };
  std::vector<Tensor> inputs = {x, state.weight, state.bias};
  inputs.insert(inputs.end(), tail.parameters.begin(), tail.parameters.end());
  return record(name, y, inputs, backward);
}

NormInputs::NormInputs(const Tensor& x, const BatchNormState& state, bool training,
                       const NormTail& tail)
    : mean_(training ? empty_like(state.running_mean) : state.running_mean),
      variance_(training ? empty_like(state.running_var) : state.running_var),
      weight_(state.weight),
      bias_(state.bias),
      shortcut_(tail.shortcut),
      parameters_(tail.parameters.begin(), tail.parameters.end()),
      activation_(tail.activation),
      eps_(state.eps),
      training_(training) {
  require(state.eps >= 0 && state.momentum >= 0 && state.momentum <= 1,
          "batch_norm: eps {} must not be negative, and momentum {} must be from 0 to 1", state.eps,
          state.momentum);
  require_not_empty("batch_norm", "input", x);
  require(x.dim() >= 2, "batch_norm: the input is {}, not (N, …, C)", x.shape());
  const Shape channels = {x.size(-1)};
  for (const Tensor& each : {state.weight, state.bias, state.running_mean, state.running_var}) {
    require_operands("batch_norm", {x, each});
    require(each.shape() == channels,
            "batch_norm: input {} does not fit a norm of {} channels. Channels are the last axis.",
            x.shape(), each.numel());
  }
  require_same_device("batch_norm", {x, state.num_batches_tracked});
  require(
      state.num_batches_tracked.dtype() == DType::int64 && state.num_batches_tracked.numel() == 1,
      "batch_norm: num_batches_tracked must be one int64");
  require(!training || x.numel() > x.size(-1),
          "batch_norm: training needs more than one value a channel, and the input is {}. Use a "
          "larger batch, or eval().",
          x.shape());

  for (const Tensor& parameter : tail.parameters) {
    require_operands("activation", {x, parameter});
    require(parameter.shape() == channels || parameter.shape() == Shape{1},
            "activation: a parameter of shape {} does not fit input {}", parameter.shape(),
            x.shape());
  }
  if (tail.shortcut.defined()) {
    require_operands("shortcut", {x, tail.shortcut});
    require(tail.shortcut.shape() == x.shape(), "the shortcut is {}, and must be {}",
            tail.shortcut.shape(), x.shape());
  }
}

kernels::Moments NormInputs::moments_for_kernel(const BatchNormState& state) const {
  return {.mean = view(*mean_),
          .variance = view(*variance_),
          .running_mean = mutable_view(state.running_mean),
          .running_variance = mutable_view(state.running_var),
          .batches_tracked = mutable_view(state.num_batches_tracked),
          .momentum = state.momentum};
}

kernels::Norm NormInputs::for_kernel() const {
  kernels::Views parameters;
  for (const Saved& parameter : parameters_) parameters.push_back(view(*parameter));
  return {.mean = view(*mean_),
          .variance = view(*variance_),
          .weight = view(*weight_),
          .bias = view(*bias_),
          .eps = eps_,
          .shortcut = view(*shortcut_),
          .activation = activation_.get(),
          .parameters = parameters,
          .batch_statistics = training_};
}

NormSums NormInputs::gradient_sums(const Tensor& x, const Tensor& dy) const {
  NormSums sums;
  sums.dz = is_sole_owner(dy) ? dy : empty_like(dy);  // writing over dy saves a trip to memory
  sums.dweight = empty_like(*weight_);
  sums.dbias = empty_like(*bias_);
  for (const Saved& parameter : parameters_) sums.dparameters.push_back(empty_like(*parameter));
  launch<&Backend::normalize_gradient_sums>(x.device(), view(x), for_kernel(), view(dy),
                                            sums.for_kernel());
  return sums;
}

kernels::NormGradients NormSums::for_kernel() const {
  kernels::Views parameters;
  for (const Tensor& dparameter : dparameters) parameters.push_back(view(dparameter));
  return {view(dz), view(dweight), view(dbias), parameters};
}

}  // namespace wick
