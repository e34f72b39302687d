#include <Eigen/Eigenvalues>

#include <wick/core/kernels/eigenvectors.hpp>

namespace wick::kernels {

Eigensystem eigenvectors(const std::vector<double>& matrix, int64_t size) {
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(
      Eigen::Map<const Eigen::MatrixXd>(matrix.data(), size, size));
  const double* vectors = solver.eigenvectors().data();  // Eigen stores a column after another
  return {{solver.eigenvalues().begin(), solver.eigenvalues().end()},
          {vectors, vectors + size * size}};
}

}  // namespace wick::kernels
