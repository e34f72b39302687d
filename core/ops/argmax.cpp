#include <wick/core/ops/support.hpp>

namespace wick {

Tensor argmax(const Tensor& x) {
  require_operands("argmax", {x});
  require(x.dim() > 0 && x.size(-1) > 0, "argmax: the shape {} has nothing to choose from",
          x.shape());
  const Shape rest(x.shape().begin(), x.shape().end() - 1);
  const Tensor indices = Tensor::empty({numel(rest)}, DType::int64, x.device());
  backend(x).argmax(view(alias(x, {numel(rest), x.size(-1)})), view(indices));
  return alias(indices, rest);
}

}  // namespace wick
