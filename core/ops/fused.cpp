#include <algorithm>
#include <utility>

#include <wick/core/graph.hpp>
#include <wick/core/ops/fused.hpp>

namespace wick {

Tensor fused_conv_norm_activate(const Tensor& x, const Tensor& weight, kernels::Sliding sliding,
                                const BatchNormState& state, bool training, const NormTail& tail,
                                int64_t groups) {
  const ConvolutionInputs conv(x, weight, sliding, groups);
  Tensor y = conv.new_output();
  const NormInputs norm(y, state, training, tail);
  std::vector<Tensor> inputs = {x, weight, state.weight, state.bias, tail.shortcut};
  inputs.insert(inputs.end(), tail.parameters.begin(), tail.parameters.end());

  // With fixed statistics and no backward pass to come, the convolution's result need not be kept.
  const auto learns = [](const Tensor& input) { return input.defined() && input.requires_grad(); };
  if (!training && (!is_grad_enabled() || std::ranges::none_of(inputs, learns))) {
    launch<&Backend::convolve_and_normalize>(x.device(), conv.for_kernel(), norm.for_kernel(),
                                             view(y));
    return y;
  }

  const Tensor convolved = conv.new_output();
  if (training) {
    launch<&Backend::convolve_and_moments>(x.device(), conv.for_kernel(), view(convolved),
                                           norm.moments_for_kernel(state));
  } else {
    launch<&Backend::convolve>(x.device(), conv.for_kernel(), view(convolved));
  }
  launch<&Backend::normalize>(x.device(), view(convolved), norm.for_kernel(), view(y));

  const std::weak_ptr<Node> producer = Edge(x).producer;
  const auto backward = [conv, norm, producer, convolved = save(convolved)](const Tensor& dy) {
    const NormSums sums = norm.gradient_sums(*convolved, dy);
    // If a shortcut's gradient has reached x, the kernel adds to it and saves a pass over memory.
    const auto of_x = producer.lock();
    const bool adds = of_x && of_x->gradient.defined() && is_sole_owner(of_x->gradient);
    const Tensor dx = adds ? std::exchange(of_x->gradient, {}) : conv.new_input_gradient();
    const Tensor dweight = conv.new_weight_gradient();
    launch<&Backend::normalize_and_convolve_backward>(
        dy.device(), conv.for_kernel(), view(*convolved), norm.for_kernel(), sums.for_kernel(),
        {view(dx), view(dweight), adds});
    Gradients gradients = {dx, dweight, sums.dweight, sums.dbias, sums.dz};
    gradients.insert(gradients.end(), sums.dparameters.begin(), sums.dparameters.end());
    return gradients;
  };
  return record("conv_norm_activate", y, inputs, backward);
}

}  // namespace wick
