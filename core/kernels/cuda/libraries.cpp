#include <array>
#include <functional>
#include <span>
#include <stdexcept>

#include <fmt/format.h>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/kernels.hpp>
#include <wick/core/kernels/cuda/status.hpp>
#include <wick/core/require.hpp>

// Calling NVIDIA's libraries: their statuses, cuDNN's convolutions and cuBLAS's matrix products.

namespace wick::kernels::cuda {
namespace {

template <class Failure = std::runtime_error>
[[noreturn]] void report(std::string_view library, std::string_view task, std::string_view cause) {
  throw Failure(fmt::format("{} could not {}: {}", library, task, cause));
}

// Some algorithms buy speed with more memory than the network itself needs.
constexpr size_t modest_workspace = size_t{1} << 30;

struct Sizes {
  int n, c, h, w;
};

// cuDNN takes sizes in this order, whatever the layout.
Sizes sizes_of(const View& x) {
  require(x.numel() <= INT32_MAX,
          "conv2d: a tensor of shape {} has more elements than cuDNN takes. Use a smaller batch.",
          x.shape);
  const auto size = [&](int axis) { return static_cast<int>(x.shape[axis]); };
  if (Cudnn::channels_last(x.dtype)) return {size(0), size(3), size(1), size(2)};
  return {size(0), size(1), size(2), size(3)};
}

// Fills in the plan from the first algorithm on cuDNN's list that gives the same bits every time.
// The list comes from heuristics. Timing the algorithms could choose differently on resuming a run.
template <class Candidate, class Plan>
void choose(bool exact, Plan& plan, auto list, auto measure_workspace) {
  std::array<Candidate, 32> candidates{};  // each algorithm may appear once for each kind of math
  int count = 0;
  check(list(static_cast<int>(candidates.size()) - 1, &count, candidates.data()),
        "list algorithms");
  // The list need not be complete. In each pass, algorithm 1 is deterministic and takes most
  // shapes.
  Candidate& last_resort = candidates.at(count++) = {};
  last_resort.algo = static_cast<decltype(last_resort.algo)>(1);
  last_resort.determinism = CUDNN_DETERMINISTIC;

  for (const size_t limit : {modest_workspace, SIZE_MAX}) {
    for (const Candidate& candidate : std::span(candidates).first(count)) {
      if (candidate.status != CUDNN_STATUS_SUCCESS ||
          candidate.determinism != CUDNN_DETERMINISTIC ||
          candidate.mathType == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) {  // to float16
        continue;
      }
      // The math belongs to the choice, and the workspace depends on it.
      check(cudnnSetConvolutionMathType(plan.convolution.get(),
                                        exact ? CUDNN_FMA_MATH : candidate.mathType),
            "set a convolution's precision");
      const cudnnStatus_t status = measure_workspace(candidate.algo, &plan.workspace_bytes);
      if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) continue;
      check(status, "measure a workspace");
      plan.algorithm = candidate.algo;
      if (plan.workspace_bytes <= limit) return;
    }
  }
  throw std::runtime_error("cuDNN has no deterministic algorithm for this convolution");
}

}  // namespace

void check(cudaError_t status, std::string_view task) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // or a later call would be blamed for it
  if (status == cudaErrorMemoryAllocation) report<GpuOutOfMemory>("CUDA", task, "out of memory");
  report("CUDA", task, cudaGetErrorString(status));
}

void check(cudnnStatus_t status, std::string_view task) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  report("cuDNN", task, fmt::format("{} {}", cudnnGetErrorString(status), detail.data()));
}

void check(cublasStatus_t status, std::string_view task) {
  if (status != CUBLAS_STATUS_SUCCESS) report("cuBLAS", task, cublasGetStatusString(status));
}

void check(nvrtcResult status, std::string_view task) {
  if (status != NVRTC_SUCCESS) report("NVRTC", task, nvrtcGetErrorString(status));
}

Cudnn::Cudnn(Stream& stream) : stream_(stream) {
  const auto lock = stream.enter();
  handle_.reset(create("start", cudnnCreate));
  check(cudnnSetStream(handle_.get(), stream.handle()), "take the stream");
}

Cudnn::Plan Cudnn::describe(const Operands& operands) {
  constexpr std::string_view task = "describe a convolution";
  const DType dtype = operands.input.dtype;
  const auto type = std::array{CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE}.at(static_cast<size_t>(dtype));
  const auto layout = channels_last(dtype) ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  const auto describe_images = [&](const View& images) {
    TensorDescriptor descriptor(create(task, cudnnCreateTensorDescriptor));
    const auto [n, c, h, w] = sizes_of(images);
    check(cudnnSetTensor4dDescriptor(descriptor.get(), layout, type, n, c, h, w), task);
    return descriptor;
  };

  Plan plan;
  plan.input = describe_images(operands.input);
  plan.output = describe_images(operands.output);

  plan.weight.reset(create(task, cudnnCreateFilterDescriptor));
  const auto [o, i, r, s] = sizes_of(operands.weight);
  check(cudnnSetFilter4dDescriptor(plan.weight.get(), type, layout, o, i, r, s), task);

  plan.convolution.reset(create(task, cudnnCreateConvolutionDescriptor));
  require(operands.sliding.stride <= INT32_MAX && operands.sliding.padding <= INT32_MAX,
          "conv2d: the stride or the padding is larger than cuDNN takes");
  const auto stride = static_cast<int>(operands.sliding.stride);
  const auto padding = static_cast<int>(operands.sliding.padding);
  check(cudnnSetConvolution2dDescriptor(plan.convolution.get(), padding, padding, stride, stride, 1,
                                        1, CUDNN_CROSS_CORRELATION, type),
        task);
  check(cudnnSetConvolutionGroupCount(plan.convolution.get(), sizes_of(operands.input).c / i),
        task);
  return plan;
}

void Cudnn::choose_algorithm(Pass pass, bool exact, Plan& plan) {
  auto* const handle = handle_.get();
  auto* const x = plan.input.get();
  auto* const w = plan.weight.get();
  auto* const y = plan.output.get();
  auto* const conv = plan.convolution.get();
  // cuDNN's default allows TF32.
  check(cudnnSetConvolutionMathType(conv, exact ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH),
        "set a convolution's precision");
  switch (pass) {
    case Pass::output:
      return choose<cudnnConvolutionFwdAlgoPerf_t>(
          exact, plan,
          std::bind_front(cudnnGetConvolutionForwardAlgorithm_v7, handle, x, w, conv, y),
          std::bind_front(cudnnGetConvolutionForwardWorkspaceSize, handle, x, w, conv, y));
    case Pass::input_gradient:
      return choose<cudnnConvolutionBwdDataAlgoPerf_t>(
          exact, plan,
          std::bind_front(cudnnGetConvolutionBackwardDataAlgorithm_v7, handle, w, y, conv, x),
          std::bind_front(cudnnGetConvolutionBackwardDataWorkspaceSize, handle, w, y, conv, x));
    case Pass::weight_gradient:
      return choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
          exact, plan,
          std::bind_front(cudnnGetConvolutionBackwardFilterAlgorithm_v7, handle, x, y, conv, w),
          std::bind_front(cudnnGetConvolutionBackwardFilterWorkspaceSize, handle, x, y, conv, w));
  }
}

const Cudnn::Plan& Cudnn::plan_for(Pass pass, const Operands& operands) {
  const auto& [input, weight, output, sliding, adds] = operands;
  // TF32 has no bearing on float64.
  const bool exact = input.dtype == DType::float32 && get_tf32() == Tf32::off;
  std::vector<int64_t> key = {static_cast<int64_t>(pass), static_cast<int64_t>(input.dtype), exact,
                              sliding.stride, sliding.padding};
  key.insert(key.end(), input.shape.begin(), input.shape.end());
  key.insert(key.end(), weight.shape.begin(), weight.shape.end());
  if (const auto known = plans_.find(key); known != plans_.end()) return known->second;

  Plan plan = describe(operands);
  choose_algorithm(pass, exact, plan);
  return plans_.emplace(key, std::move(plan)).first->second;
}

void Cudnn::run(Pass pass, const Operands& operands) {
  const auto lock = stream_.enter();
  const Plan& plan = plan_for(pass, operands);
  const Temporary scratch(stream_, DType::uint8, {static_cast<int64_t>(plan.workspace_bytes)});
  void* const workspace = scratch.view().data;
  const View& x = operands.input;
  const View& w = operands.weight;
  const View& y = operands.output;

  // result ← one·convolution + kept·result, where the factors must have the tensors' own type.
  const auto convolve = [&]<class T>(T one) {
    const T kept = operands.adds ? 1 : 0;
    if (pass == Pass::output) {
      return cudnnConvolutionForward(
          handle_.get(), &one, plan.input.get(), x.data, plan.weight.get(), w.data,
          plan.convolution.get(), static_cast<cudnnConvolutionFwdAlgo_t>(plan.algorithm), workspace,
          plan.workspace_bytes, &kept, plan.output.get(), y.data);
    }
    if (pass == Pass::input_gradient) {
      return cudnnConvolutionBackwardData(
          handle_.get(), &one, plan.weight.get(), w.data, plan.output.get(), y.data,
          plan.convolution.get(), static_cast<cudnnConvolutionBwdDataAlgo_t>(plan.algorithm),
          workspace, plan.workspace_bytes, &kept, plan.input.get(), x.data);
    }
    return cudnnConvolutionBackwardFilter(
        handle_.get(), &one, plan.input.get(), x.data, plan.output.get(), y.data,
        plan.convolution.get(), static_cast<cudnnConvolutionBwdFilterAlgo_t>(plan.algorithm),
        workspace, plan.workspace_bytes, &kept, plan.weight.get(), w.data);
  };
  check(with_floating_type(x.dtype, [&]<class T>() { return convolve(T{1}); }), "convolve");
}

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
