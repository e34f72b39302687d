#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include <cudnn.h>

#include <wick/tests/cuda/emulator/emulator.hpp>

// Stand-ins for cuDNN's convolutions. They know only what the real ones are told: sizes, strides
// and precision all come out of the descriptors.

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace {

using emulator::blend;
using emulator::operand;

// Sizes and strides are in the order N, C, H, W.
struct Layout {
  cudnnDataType_t type = CUDNN_DATA_INT8;
  std::array<int, 4> sizes{}, strides{};

  explicit Layout(cudnnTensorDescriptor_t tensor) {
    int rank = 0;
    cudnnGetTensorNdDescriptor(tensor, 4, &type, &rank, sizes.data(), strides.data());
  }
  explicit Layout(cudnnFilterDescriptor_t filter) {
    cudnnTensorFormat_t format{};
    auto& [k, c, r, s] = sizes;
    cudnnGetFilter4dDescriptor(filter, &type, &format, &k, &c, &r, &s);
    strides = format == CUDNN_TENSOR_NHWC ? std::array{r * s * c, 1, s * c, c}
                                          : std::array{c * r * s, r * s, s, 1};
  }

  size_t count() const { return static_cast<size_t>(sizes[0]) * strides[0]; }
  size_t bytes() const { return count() * (type == CUDNN_DATA_FLOAT ? 4 : 8); }
  bool channels_last() const { return sizes[1] > 1 && sizes[2] * sizes[3] > 1 && strides[1] == 1; }
  int at(int n, int c, int h, int w) const {
    return n * strides[0] + c * strides[1] + h * strides[2] + w * strides[3];
  }
};

enum Role { input, weight, output };

// Algorithm 1 is the only sound choice, and the last that cuDNN's list offers.
enum Algorithm { not_deterministic, sound, greedy, unsupported };

struct Problem {
  std::array<Layout, 3> layouts;  // by role
  std::array<int, 2> padding{}, stride{}, dilation{};
  int groups = 0;
  cudnnConvolutionMode_t mode{};
  cudnnDataType_t type{};
  cudnnMathType_t math{};
  cudnnStatus_t status;

  Problem(cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
          cudnnConvolutionDescriptor_t conv)
      : layouts{Layout(x), Layout(w), Layout(y)} {
    int rank = 0;
    cudnnGetConvolutionNdDescriptor(conv, 2, &rank, padding.data(), stride.data(), dilation.data(),
                                    &mode, &type);
    cudnnGetConvolutionMathType(conv, &math);
    cudnnGetConvolutionGroupCount(conv, &groups);
    std::array<int, 4> expected{};
    status = cudnnGetConvolutionNdForwardOutputDim(conv, x, w, 4, expected.data());
    if (expected != layouts[output].sizes) status = CUDNN_STATUS_BAD_PARAM;
    for (const Layout& layout : layouts) {
      if (layout.type != type) status = CUDNN_STATUS_BAD_PARAM;
      if (type == CUDNN_DATA_DOUBLE && layout.channels_last()) status = CUDNN_STATUS_NOT_SUPPORTED;
    }
  }

  template <class Candidate>
  cudnnStatus_t list(int requested, int* count, Candidate* candidates) const {
    const std::array order = {unsupported, not_deterministic, greedy, sound};
    *count = std::min<int>(requested, order.size());
    for (int i = 0; i < *count; ++i) {
      Candidate& candidate = candidates[i] = {};
      candidate.algo = static_cast<decltype(candidate.algo)>(order.at(i));
      if (order.at(i) == unsupported) candidate.status = CUDNN_STATUS_NOT_SUPPORTED;
      if (order.at(i) != not_deterministic) candidate.determinism = CUDNN_DETERMINISTIC;
      if (type == CUDNN_DATA_FLOAT) candidate.mathType = CUDNN_TENSOR_OP_MATH;
    }
    return status;
  }

  cudnnStatus_t measure(int algorithm, size_t* bytes) const {
    *bytes = algorithm == greedy ? size_t{1} << 40 : layouts[output].bytes() + size_t{64} * math;
    return algorithm == unsupported ? CUDNN_STATUS_NOT_SUPPORTED : status;
  }

  // Calls `use` with the three offsets of each product in y = x ⋆ w.
  void visit_products(auto use) const {
    const auto& [x, w, y] = layouts;
    const bool flip = mode == CUDNN_CONVOLUTION;
    for (int i = 0; i < y.sizes[0] * y.sizes[2] * y.sizes[3]; ++i) {
      const int n = i / y.sizes[3] / y.sizes[2];
      const int p = i / y.sizes[3] % y.sizes[2];
      const int q = i % y.sizes[3];
      for (int tap = 0; tap < w.sizes[2] * w.sizes[3]; ++tap) {
        const int r = tap / w.sizes[3];
        const int s = tap % w.sizes[3];
        const int h = p * stride[0] - padding[0] + (flip ? w.sizes[2] - 1 - r : r) * dilation[0];
        const int v = q * stride[1] - padding[1] + (flip ? w.sizes[3] - 1 - s : s) * dilation[1];
        if (h < 0 || h >= x.sizes[2] || v < 0 || v >= x.sizes[3]) continue;
        for (int k = 0; k < w.sizes[0]; ++k) {
          const int first = k / (w.sizes[0] / groups) * w.sizes[1];
          for (int c = 0; c < w.sizes[1]; ++c) {
            use(std::array{x.at(n, first + c, h, v), w.at(k, c, r, s), y.at(n, k, p, q)});
          }
        }
      }
    }
  }

  // Each pass multiplies two of the tensors and adds the products into the third.
  template <Role result, class T>
  std::function<void()> work(T alpha, T beta, std::array<const void*, 3> data, void* target) const {
    return [*this, alpha, beta, data, target] {
      constexpr int a = (result + 1) % 3;
      constexpr int b = (result + 2) % 3;
      const bool tf32 = math != CUDNN_FMA_MATH;
      std::vector<double> sums(layouts[result].count());
      visit_products([&](const std::array<int, 3>& at) {
        sums[at[result]] += double{operand(static_cast<const T*>(data[a])[at[a]], tf32)} *
                            operand(static_cast<const T*>(data[b])[at[b]], tf32);
      });
      for (size_t i = 0; i < sums.size(); ++i) {
        blend(alpha, sums[i], beta, static_cast<T*>(target)[i]);
      }
    };
  }

  template <Role result>
  cudnnStatus_t run(cudnnHandle_t handle, const void* alpha, const void* beta, int algorithm,
                    void* workspace, size_t workspace_bytes, std::array<const void*, 3> data,
                    void* target) const {
    if (status != CUDNN_STATUS_SUCCESS) return status;
    if (algorithm != sound) return CUDNN_STATUS_NOT_SUPPORTED;
    size_t needed = 0;
    measure(algorithm, &needed);
    bool valid = workspace_bytes >= needed && emulator::on_card(workspace, workspace_bytes);
    for (const Role role : {input, weight, output}) {
      valid = valid && emulator::on_card(data.at(role), layouts.at(role).bytes());
    }
    if (!valid) return CUDNN_STATUS_BAD_PARAM;

    const auto typed = [&]<class T>(T) {
      return work<result>(*static_cast<const T*>(alpha), *static_cast<const T*>(beta), data,
                          target);
    };
    const auto compute = type == CUDNN_DATA_FLOAT ? typed(0.0F) : typed(0.0);
    const cudaError_t submitted = emulator::submit(handle->stream, [=] {
      std::memset(workspace, 0xff, needed);
      compute();
    });
    return submitted == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
  }
};

}  // namespace

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t srcDesc, cudnnFilterDescriptor_t filterDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t destDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t* perfResults) {
  return Problem(srcDesc, filterDesc, destDesc, convDesc)
      .list(requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnFilterDescriptor_t filterDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t gradDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionBwdDataAlgoPerf_t* perfResults) {
  return Problem(gradDesc, filterDesc, diffDesc, convDesc)
      .list(requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t srcDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnConvolutionBwdFilterAlgoPerf_t* perfResults) {
  return Problem(srcDesc, gradDesc, diffDesc, convDesc)
      .list(requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algo, size_t* sizeInBytes) {
  return Problem(xDesc, wDesc, yDesc, convDesc).measure(algo, sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t* sizeInBytes) {
  return Problem(dxDesc, wDesc, dyDesc, convDesc).measure(algo, sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t* sizeInBytes) {
  return Problem(xDesc, gradDesc, dyDesc, convDesc).measure(algo, sizeInBytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t xDesc, const void* x,
                                      cudnnFilterDescriptor_t wDesc, const void* w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void* workSpace,
                                      size_t workSpaceSizeInBytes, const void* beta,
                                      cudnnTensorDescriptor_t yDesc, void* y) {
  return Problem(xDesc, wDesc, yDesc, convDesc)
      .run<output>(handle, alpha, beta, algo, workSpace, workSpaceSizeInBytes, {x, w, y}, y);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t wDesc, const void* w,
                                           cudnnTensorDescriptor_t dyDesc, const void* dy,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void* workSpace,
                                           size_t workSpaceSizeInBytes, const void* beta,
                                           cudnnTensorDescriptor_t dxDesc, void* dx) {
  return Problem(dxDesc, wDesc, dyDesc, convDesc)
      .run<input>(handle, alpha, beta, algo, workSpace, workSpaceSizeInBytes, {dx, w, dy}, dx);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha,
                                             cudnnTensorDescriptor_t xDesc, const void* x,
                                             cudnnTensorDescriptor_t dyDesc, const void* dy,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void* workSpace,
                                             size_t workSpaceSizeInBytes, const void* beta,
                                             cudnnFilterDescriptor_t dwDesc, void* dw) {
  return Problem(xDesc, dwDesc, dyDesc, convDesc)
      .run<weight>(handle, alpha, beta, algo, workSpace, workSpaceSizeInBytes, {x, dw, dy}, dw);
}
