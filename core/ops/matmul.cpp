#include <wick/core/ops/support.hpp>

namespace wick {
namespace {

// A matrix or a stack of them, to be read as it is or transposed. Nothing is copied either way.
struct Factor {
  Tensor matrices;
  bool is_transposed = false;

  int64_t rows() const { return matrices.size(is_transposed ? -1 : -2); }
  int64_t columns() const { return matrices.size(is_transposed ? -2 : -1); }
  Shape stacked() const { return {matrices.shape().begin(), matrices.shape().end() - 2}; }

  // The kernel knows one axis of stacking.
  kernels::View for_kernel() const {
    if (matrices.dim() == 2) return view(matrices);
    return view(alias(matrices, {numel(stacked()), matrices.size(-2), matrices.size(-1)}));
  }
};

Shape followed_by(Shape shape, const Shape& last) {
  shape.insert(shape.end(), last.begin(), last.end());
  return shape;
}

Tensor product(const Factor& a, const Factor& b) {
  Tensor y = empty_like(a.matrices, followed_by(a.stacked(), {a.rows(), b.columns()}));
  launch<&Backend::matmul>(y.device(), a.for_kernel(), a.is_transposed, b.for_kernel(),
                           b.is_transposed, Factor{y}.for_kernel());
  return y;
}

// y = a b             a: (…, M, K)   b: (…, K, N)   y: (…, M, N)
// da = dy bᵀ          db = aᵀ dy, or dyᵀ a for a b that is stored transposed
Tensor recorded_product(const Tensor& a, const Factor& b) {
  const auto backward = [a = save(a), needs_da = a.requires_grad(), b = save(b.matrices),
                         needs_db = b.matrices.requires_grad(),
                         flipped = b.is_transposed](const Tensor& dy) {
    Gradients gradients(2);
    if (needs_da) gradients[0] = product({dy}, {*b, !flipped});
    if (needs_db) gradients[1] = flipped ? product({dy, true}, {*a}) : product({*a, true}, {dy});
    return gradients;
  };
  return record("matmul", product({a}, b), {a, b.matrices}, backward);
}

// The same for any leading axes that broadcast.
Tensor broadcast_product(const Tensor& a, const Factor& b) {
  if (b.matrices.dim() == 2 && a.dim() != 2) {  // one product of all a's rows
    const Shape rows(a.shape().begin(), a.shape().end() - 1);
    const Tensor y = recorded_product(reshape(a, {numel(rows), a.size(-1)}), b);
    return reshape(y, followed_by(rows, {b.columns()}));
  }
  const Shape stacked = broadcast_shapes("matmul", Factor{a}.stacked(), b.stacked());
  const auto stretched = [&](const Tensor& x) {
    const Shape shape = followed_by(stacked, {x.size(-2), x.size(-1)});
    return shape == x.shape() ? x : broadcast_to(x, shape);
  };
  return recorded_product(stretched(a), {stretched(b.matrices), b.is_transposed});
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Call call("matmul", {a, b});
  require_operands(call);
  require(a.dim() >= 1 && b.dim() >= 1 && a.size(-1) == b.size(b.dim() == 1 ? 0 : -2),
          "matmul: {} and {} are not (…, M, K) and (…, K, N)", a.shape(), b.shape());
  if (a.dim() > 1 && b.dim() > 1) return call.result(broadcast_product(a, {b}));

  // A vector counts as one row of a or one column of b, and the result loses that axis.
  const Tensor y = matmul(a.dim() == 1 ? reshape(a, {1, a.size(0)}) : a,
                          b.dim() == 1 ? reshape(b, {b.size(0), 1}) : b);
  Shape shape = Factor{y}.stacked();
  if (a.dim() > 1) shape.push_back(y.size(-2));
  if (b.dim() > 1) shape.push_back(y.size(-1));
  return call.result(reshape(y, shape));
}

Tensor matmul_transposed(const Tensor& a, const Tensor& b) {
  return broadcast_product(a, {b, true});
}

}  // namespace wick
