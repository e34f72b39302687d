#include <wick/core/ops/fused.hpp>

// Convolution and pooling, which both slide a window over images.

namespace wick {
namespace {

// The shape (N, P, Q, channels) of the result of sliding a rows × columns window over x.
Shape slid_shape(std::string_view operation, const Tensor& x, int64_t rows, int64_t columns,
                 kernels::Sliding sliding, int64_t channels) {
  constexpr int64_t limit = 1 << 20;
  const auto [stride, padding] = sliding;
  require_not_empty(operation, "input", x);
  require(x.dim() == 4, "{}: the input is {}, not images (N, H, W, C)", operation, x.shape());
  require(stride >= 1 && stride <= limit && padding >= 0 && padding <= limit,
          "{}: stride {} with padding {} is not possible", operation, stride, padding);
  const int64_t height = x.size(1) + 2 * padding;
  const int64_t width = x.size(2) + 2 * padding;
  require(rows <= height && columns <= width,
          "{}: a {}×{} window does not fit images of {}×{} with padding {}", operation, rows,
          columns, x.size(1), x.size(2), padding);
  return {x.size(0), (height - rows) / stride + 1, (width - columns) / stride + 1, channels};
}

using Kind = kernels::Pooling::Kind;

// max:      y = the largest in each window        dy goes to the first such element
// average:  y = Σ window / size²                  dy / size² goes to each; padding counts as zeros
Tensor pool2d(const char* name, Kind kind, const Tensor& x, int64_t size, int64_t stride,
              int64_t padding) {
  if (stride == 0) stride = size;
  const Call call(name, {x}, {{"size", size}, {"stride", stride}, {"padding", padding}});
  require_operands(call);
  require(size >= 1, "{}: the window's size, {}, must be positive", name, size);
  require(padding <= size / 2, "{}: padding {} is more than half of the window's size, {}", name,
          padding, size);
  const kernels::Pooling pooling = {kind, size, {stride, padding}};
  const Tensor y = empty_like(x, slid_shape(name, x, size, size, pooling.sliding, x.size(-1)));
  launch<&Backend::pool>(x.device(), pooling, view(x), view(y));

  return call.record(y, [pooling, x = save(x)](const Tensor& dy) {
    const Tensor dx = empty_like(*x);
    launch<&Backend::pool_backward>(dy.device(), pooling, view(*x), view(dy), view(dx));
    return Gradients{dx};
  });
}

}  // namespace

// With h = p·stride − padding + r and w = q·stride − padding + s:
//
//   y[n, p, q, o] = Σ x[n, h, w, i] · W[o, i, r, s]        over r, s, i
//   dx[n, h, w, i] = Σ dy[n, p, q, o] · W[o, i, r, s]      over o, and the windows on (h, w)
//   dW[o, i, r, s] = Σ dy[n, p, q, o] · x[n, h, w, i]      over n, p, q
//
// With groups, the channels of x and y are cut into so many parts, and each part is convolved
// alone.
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t stride,
              int64_t padding, int64_t groups) {
  const Call call("conv2d", {x, weight, bias},
                  {{"stride", stride}, {"padding", padding}, {"groups", groups}});
  const ConvolutionInputs conv(x, weight, {stride, padding}, groups);
  if (bias.defined()) {
    require(bias.shape() == Shape{weight.size(0)}, "conv2d: bias {} does not fit weight {}",
            bias.shape(), weight.shape());
  }
  Tensor y = conv.new_output();
  launch<&Backend::convolve>(x.device(), conv.for_kernel(), view(y));

  y = record(call.name, y, {x, weight}, [conv](const Tensor& dy) {
    const Tensor dx = conv.new_input_gradient();
    const Tensor dweight = conv.new_weight_gradient();
    launch<&Backend::convolve_backward>(dy.device(), conv.for_kernel(), view(dy),
                                        {view(dx), view(dweight)});
    return Gradients{dx, dweight};
  });
  return call.result(bias.defined() ? y + bias : y);
}

ConvolutionInputs::ConvolutionInputs(const Tensor& x, const Tensor& weight,
                                     kernels::Sliding sliding, int64_t groups)
    : x_(x),
      weight_(weight),
      sliding_(sliding),
      needs_dx_(x.requires_grad()),
      needs_dweight_(weight.requires_grad()) {
  require_operands("conv2d", {x, weight});
  require_not_empty("conv2d", "weight", weight);
  require(weight.dim() == 4, "conv2d: the weight is {}, not (O, I, R, S)", weight.shape());
  require(groups > 0 && weight.size(0) % groups == 0,
          "conv2d: the {} filters of weight {} cannot be cut into {} groups", weight.size(0),
          weight.shape(), groups);
  require(x.dim() == 4 && x.size(3) == groups * weight.size(1),
          "conv2d: input {} does not fit weight {}. Images are (N, H, W, C), here with C = {}.",
          x.shape(), weight.shape(), groups * weight.size(1));
  output_shape_ = slid_shape("conv2d", x, weight.size(2), weight.size(3), sliding, weight.size(0));
  memo_ = memo_of(weight);
}

Tensor max_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding) {
  return pool2d("max_pool2d", Kind::max, x, size, stride, padding);
}

Tensor avg_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding) {
  return pool2d("avg_pool2d", Kind::average, x, size, stride, padding);
}

}  // namespace wick
