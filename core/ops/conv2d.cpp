#include <wick/core/ops/conv2d.hpp>

namespace wick {

// With h = p·stride − padding + r and w = q·stride − padding + s:
//
//   y[n, p, q, o] = Σ x[n, h, w, i] · W[o, i, r, s]        over r, s, i
//   dx[n, h, w, i] = Σ dy[n, p, q, o] · W[o, i, r, s]      over o, and the windows on (h, w)
//   dW[o, i, r, s] = Σ dy[n, p, q, o] · x[n, h, w, i]      over n, p, q
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t stride,
              int64_t padding) {
  if (is_traced()) return traced("conv2d", conv2d, x, weight, bias, stride, padding);
  const ConvolutionInputs conv(x, weight, {stride, padding});
  if (bias.defined()) {
    require(bias.shape() == Shape{weight.size(0)}, "conv2d: bias {} does not fit weight {}",
            bias.shape(), weight.shape());
  }
  Tensor y = conv.new_output();
  launch<&Backend::convolve>(x.device(), conv.for_kernel(), view(y));

  y = record("conv2d", y, {x, weight}, [conv](const Tensor& dy) {
    const Tensor dx = conv.new_input_gradient();
    const Tensor dweight = conv.new_weight_gradient();
    launch<&Backend::convolve_backward>(dy.device(), conv.for_kernel(), view(dy),
                                        {view(dx), view(dweight)});
    return Gradients{dx, dweight};
  });
  return bias.defined() ? y + bias : y;
}

ConvolutionInputs::ConvolutionInputs(const Tensor& x, const Tensor& weight,
                                     kernels::Sliding sliding)
    : x_(x),
      weight_(weight),
      sliding_(sliding),
      needs_dx_(x.requires_grad()),
      needs_dweight_(weight.requires_grad()) {
  require_operands("conv2d", {x, weight});
  require(weight.dim() == 4 && weight.numel() > 0, "conv2d: the weight is {}, not (O, I, R, S)",
          weight.shape());
  require(x.dim() == 4 && x.size(3) == weight.size(1),
          "conv2d: input {} does not fit weight {}. Images are (N, H, W, C), here with C = {}.",
          x.shape(), weight.shape(), weight.size(1));
  output_shape_ = slid_shape("conv2d", x, weight.size(2), weight.size(3), sliding, weight.size(0));
}

}  // namespace wick
