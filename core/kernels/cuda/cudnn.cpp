#include <array>
#include <functional>
#include <span>
#include <stdexcept>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/libraries.hpp>
#include <wick/core/require.hpp>

namespace wick::kernels::cuda {
namespace {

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

}  // namespace wick::kernels::cuda
