#include <wick/core/ops/support.hpp>

namespace wick {
namespace {

// A matrix, to be read as it is or transposed. Nothing is copied either way.
struct Factor {
  Tensor matrix;
  bool is_transposed = false;

  int64_t rows() const { return matrix.size(is_transposed ? 1 : 0); }
  int64_t columns() const { return matrix.size(is_transposed ? 0 : 1); }
};

Factor plain(const Tensor& matrix) { return {matrix, false}; }
Factor transposed(const Tensor& matrix) { return {matrix, true}; }

Tensor product(const Factor& a, const Factor& b) {
  Tensor y = empty_like(a.matrix, {a.rows(), b.columns()});
  backend(y).matmul(view(a.matrix), a.is_transposed, view(b.matrix), b.is_transposed, view(y));
  return y;
}

// y = x Wᵀ            x: (N, I)   W: (O, I)   y: (N, O)
// dx = dy W           dW = dyᵀ x
Tensor linear_of_rows(const Tensor& x, const Tensor& weight) {
  const Tensor y = product(plain(x), transposed(weight));
  return record("linear", y, {x, weight}, [x = save(x), w = save(weight)](const Tensor& dy) {
    return Gradients{product(plain(dy), plain(*w)), product(transposed(dy), plain(*x))};
  });
}

}  // namespace

// y = a b             a: (M, K)   b: (K, N)   y: (M, N)
// da = dy bᵀ          db = aᵀ dy
Tensor matmul(const Tensor& a, const Tensor& b) {
  require_operands("matmul", {a, b});
  require(a.dim() == 2 && b.dim() == 2 && a.size(1) == b.size(0),
          "matmul: {} and {} are not matrices (M, K) and (K, N)", a.shape(), b.shape());
  const Tensor y = product(plain(a), plain(b));
  return record("matmul", y, {a, b}, [a = save(a), b = save(b)](const Tensor& dy) {
    return Gradients{product(plain(dy), transposed(*b)), product(transposed(*a), plain(dy))};
  });
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  require_operands("linear", {x, weight, bias});
  require(x.dim() >= 1 && weight.dim() == 2 && x.size(-1) == weight.size(1),
          "linear: input {} does not fit weight {}", x.shape(), weight.shape());
  if (bias.defined()) {
    require(bias.shape() == Shape{weight.size(0)}, "linear: bias {} does not fit weight {}",
            bias.shape(), weight.shape());
  }
  if (x.dim() != 2) {  // any axes but the last count as the batch
    Shape shape(x.shape().begin(), x.shape().end() - 1);
    const Tensor rows = reshape(x, {numel(shape), x.size(-1)});
    shape.push_back(weight.size(0));
    return reshape(linear(rows, weight, bias), shape);
  }
  const Tensor y = linear_of_rows(x, weight);
  return bias.defined() ? y + bias : y;
}

}  // namespace wick
