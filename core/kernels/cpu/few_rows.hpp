#pragma once

#include <wick/core/kernels/cpu/product.hpp>
#include <wick/core/kernels/memo.hpp>

namespace wick::kernels {

// y = x weightᵀ + bias for a row or two of x, as in writing text. The last two are optional.
void linear_of_few_rows(const Matrix& x, const Matrix& weight, const Matrix& y, const float* bias,
                        Memo* of_weight);

}  // namespace wick::kernels
