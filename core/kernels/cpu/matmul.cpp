#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

namespace wick::kernels {

// Eigen multiplies, and each thread takes some of the result's rows.
void CpuBackend::matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
                        const View& y) {
  if (y.dtype != DType::float32 || a.numel() == 0 || b.numel() == 0) {
    return ReferenceBackend::matmul(a, transpose_a, b, transpose_b, y);
  }
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  // Eigen's product is slow to compile, so it gets only this one layout.
  const auto untransposed = [](const View& x, bool transpose, Matrix& copy) {
    if (!transpose) return Eigen::Map<Matrix>(x.as<float>(), x.shape[0], x.shape[1]);
    copy = Eigen::Map<Matrix>(x.as<float>(), x.shape[0], x.shape[1]).transpose();
    return Eigen::Map<Matrix>(copy.data(), copy.rows(), copy.cols());
  };
  Matrix copy_of_a;
  Matrix copy_of_b;
  const Eigen::Map<Matrix> left = untransposed(a, transpose_a, copy_of_a);
  const Eigen::Map<Matrix> right = untransposed(b, transpose_b, copy_of_b);

  Split(y.shape[0], b.numel() / lanes).run([&](int, Range rows) {
    const auto rows_of = [&](const float* first, int64_t columns) {
      return Eigen::Map<const Matrix>(first + rows.begin * columns, rows.size(), columns);
    };
    Eigen::Map<Matrix> product(y.as<float>() + rows.begin * y.shape[1], rows.size(), y.shape[1]);
    product.noalias() = rows_of(left.data(), left.cols()) * right;
  });
}

}  // namespace wick::kernels
