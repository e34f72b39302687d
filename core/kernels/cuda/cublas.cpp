#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/libraries.hpp>

namespace wick::kernels::cuda {

// Without a workspace of its own, cuBLAS would allocate one inside a recorded step. NVIDIA
// recommends this size for Hopper, and less for older cards.
constexpr int64_t workspace_bytes = int64_t{32} << 20;

Cublas::Cublas(Stream& stream)
    : stream_(stream), workspace_(stream, DType::uint8, {workspace_bytes}) {
  const auto lock = stream.enter();
  handle_.reset(create("start", cublasCreate));
  // In this order, because setting the stream discards the workspace.
  check(cublasSetStream(handle_.get(), stream.handle()), "take the stream");
  check(cublasSetWorkspace(handle_.get(), workspace_.view().data, workspace_bytes),
        "take its workspace");
}

// cuBLAS reads by columns, so it sees each matrix transposed. It is asked for yᵀ = bᵀ aᵀ.
void Cublas::matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
                    const View& y) {
  const auto lock = stream_.enter();
  const bool tf32 = get_tf32() == Tf32::everywhere && y.dtype == DType::float32;
  check(cublasSetMathMode(handle_.get(), tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
        "set its precision");

  const bool is_stack = y.shape.size() == 3;
  const int64_t m = y.shape[is_stack ? 1 : 0];
  const int64_t n = y.shape.back();
  const int64_t k = a.shape[a.shape.size() - (transpose_a ? 2 : 1)];
  const cublasOperation_t of_a = transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t of_b = transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
  const auto multiply = [&]<class T>(auto gemm, auto gemm_of_stacks, T one) {
    const T zero = 0;
    if (is_stack) {
      return gemm_of_stacks(handle_.get(), of_b, of_a, n, m, k, &one, b.as<T>(), b.shape.back(),
                            k * n, a.as<T>(), a.shape.back(), m * k, &zero, y.as<T>(), n, m * n,
                            y.shape[0]);
    }
    return gemm(handle_.get(), of_b, of_a, n, m, k, &one, b.as<T>(), b.shape.back(), a.as<T>(),
                a.shape.back(), &zero, y.as<T>(), n);
  };
  const auto in_type = [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      return multiply(cublasSgemm_64, cublasSgemmStridedBatched_64, T{1});
    } else {
      return multiply(cublasDgemm_64, cublasDgemmStridedBatched_64, T{1});
    }
  };
  check(with_floating_type(y.dtype, in_type), "multiply matrices");
}

}  // namespace wick::kernels::cuda
