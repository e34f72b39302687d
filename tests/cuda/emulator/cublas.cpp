#include <algorithm>
#include <bit>

#include <cublas_v2.h>

#include <wick/tests/cuda/emulator/emulator.hpp>

// Stand-ins for cuBLAS's matrix products.

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  bool has_workspace = false;
};

namespace {

using emulator::blend;
using emulator::operand;

// C (m × n) ← alpha·op(A)·op(B) + beta·C, with every matrix stored by columns.
template <class T>
cublasStatus_t gemm(cublasHandle_t handle, bool transpose_a, bool transpose_b, int64_t m, int64_t n,
                    int64_t k, T alpha, const T* a, int64_t lda, const T* b, int64_t ldb, T beta,
                    T* c, int64_t ldc) {
  const auto valid = [](const T* matrix, int64_t step, int64_t rows, int64_t columns) {
    return step >= std::max<int64_t>(rows, 1) &&
           emulator::on_card(matrix, (step * (columns - 1) + rows) * sizeof(T));
  };
  if (!valid(a, lda, transpose_a ? k : m, transpose_a ? m : k) ||
      !valid(b, ldb, transpose_b ? n : k, transpose_b ? k : n) || !valid(c, ldc, m, n)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (emulator::is_recording(handle->stream) && !handle->has_workspace) {
    return CUBLAS_STATUS_ALLOC_FAILED;
  }
  const bool tf32 = handle->math == CUBLAS_TF32_TENSOR_OP_MATH;
  const cudaError_t submitted = emulator::submit(handle->stream, [=] {
    for (int64_t column = 0; column < n; ++column) {
      for (int64_t row = 0; row < m; ++row) {
        double sum = 0;
        for (int64_t i = 0; i < k; ++i) {
          sum += double{operand(a[transpose_a ? i + row * lda : row + i * lda], tf32)} *
                 operand(b[transpose_b ? column + i * ldb : i + column * ldb], tf32);
        }
        blend(alpha, sum, beta, c[row + column * ldc]);
      }
    }
  });
  return submitted == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  handle->has_workspace = false;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace,
                                  size_t workspaceSizeInBytes) {
  handle->has_workspace = emulator::on_card(workspace, workspaceSizeInBytes) &&
                          std::bit_cast<uintptr_t>(workspace) % 256 == 0;
  return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->math = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_64(cublasHandle_t handle, cublasOperation_t transa,
                              cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                              const float* alpha, const float* A, int64_t lda, const float* B,
                              int64_t ldb, const float* beta, float* C, int64_t ldc) {
  return gemm(handle, transa != CUBLAS_OP_N, transb != CUBLAS_OP_N, m, n, k, *alpha, A, lda, B, ldb,
              *beta, C, ldc);
}

cublasStatus_t cublasDgemm_64(cublasHandle_t handle, cublasOperation_t transa,
                              cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                              const double* alpha, const double* A, int64_t lda, const double* B,
                              int64_t ldb, const double* beta, double* C, int64_t ldc) {
  return gemm(handle, transa != CUBLAS_OP_N, transb != CUBLAS_OP_N, m, n, k, *alpha, A, lda, B, ldb,
              *beta, C, ldc);
}

cublasStatus_t cublasSgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t transa,
                                            cublasOperation_t transb, int64_t m, int64_t n,
                                            int64_t k, const float* alpha, const float* A,
                                            int64_t lda, long long strideA, const float* B,
                                            int64_t ldb, long long strideB, const float* beta,
                                            float* C, int64_t ldc, long long strideC,
                                            int64_t batchCount) {
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int64_t i = 0; i < batchCount && status == CUBLAS_STATUS_SUCCESS; ++i) {
    status = cublasSgemm_64(handle, transa, transb, m, n, k, alpha, A + i * strideA, lda,
                            B + i * strideB, ldb, beta, C + i * strideC, ldc);
  }
  return status;
}

cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t transa,
                                            cublasOperation_t transb, int64_t m, int64_t n,
                                            int64_t k, const double* alpha, const double* A,
                                            int64_t lda, long long strideA, const double* B,
                                            int64_t ldb, long long strideB, const double* beta,
                                            double* C, int64_t ldc, long long strideC,
                                            int64_t batchCount) {
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int64_t i = 0; i < batchCount && status == CUBLAS_STATUS_SUCCESS; ++i) {
    status = cublasDgemm_64(handle, transa, transb, m, n, k, alpha, A + i * strideA, lda,
                            B + i * strideB, ldb, beta, C + i * strideC, ldc);
  }
  return status;
}
