#include <wick/core/kernels/backend.hpp>
#include <wick/core/require.hpp>

// The kernels that every backend has without writing them, because they only call others.

namespace wick::kernels {

void Backend::convolve_and_moments(const Convolution& conv, const View& y, const Moments& moments) {
  convolve(conv, y);
  this->moments(y, moments);
}

void Backend::convolve_and_normalize(const Convolution& conv, const Norm& norm, const View& y) {
  const Temporary convolved(*this, y.dtype, y.shape);
  convolve(conv, convolved.view());
  normalize(convolved.view(), norm, y);
}

void Backend::normalize_and_convolve_backward(const Convolution& conv, const View& convolved,
                                              const Norm& norm, const NormGradients& sums,
                                              const ConvolutionGradients& gradients) {
  const Temporary dconvolved(*this, convolved.dtype, convolved.shape);
  normalize_gradient(convolved, norm, sums, dconvolved.view());
  convolve_backward(conv, dconvolved.view(), gradients);
}

void Backend::linear(const View& x, const View& weight, const View& bias, const View& y,
                     Memo* /*of_weight*/) {
  static const auto add = formula::compile("a + b", {"a", "b"});
  matmul(x, false, weight, true, y);
  if (bias) map(add->value, {y, bias}, {y});
}

void Backend::layer_norm(const View& x, const RowNorm& norm, const View& weight, const View& bias,
                         const View& y) {
  static const auto affine = formula::compile("a*b + c", {"a", "b", "c"});
  const Temporary scale(*this, x.dtype, {x.shape[0]});
  standardize(x, norm, y, scale.view());
  map(affine->value, {y, weight, bias}, {y});
}

void Backend::layer_norm_backward(const View& x, const RowNorm& norm, const View& weight,
                                  const View& dy, const View& dx, const View& dweight,
                                  const View& dbias) {
  static const auto multiply = formula::compile("a*b", {"a", "b"});
  const auto sum_rows = [&](const View& terms, const View& total) {
    sum({terms.data, x.dtype, {1, x.shape[0], x.shape[1]}}, {total.data, x.dtype, {1, x.shape[1]}});
  };
  const Temporary standardized(*this, x.dtype, x.shape);
  const Temporary scale(*this, x.dtype, {x.shape[0]});
  const Temporary product(*this, x.dtype, x.shape);
  standardize(x, norm, standardized.view(), scale.view());
  map(multiply->value, {dy, standardized.view()}, {product.view()});
  sum_rows(product.view(), dweight);
  sum_rows(dy, dbias);
  map(multiply->value, {dy, weight}, {product.view()});
  standardize_backward(standardized.view(), norm, scale.view(), product.view(), dx);
}

void Backend::attend(const Attention&, const AttentionInputs&, const Strided&) {
  fail("this backend has no kernel for attention");
}

void Backend::attend_backward(const Attention&, const AttentionInputs&, const Strided&,
                              const AttentionInputs&) {
  fail("this backend has no kernel for attention");
}

}  // namespace wick::kernels
