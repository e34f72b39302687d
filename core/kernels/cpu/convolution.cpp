#include <functional>

#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/norm.hpp>

namespace wick::kernels {
namespace {

using Pass = ConvolutionMethod::Pass;

bool has_fast_path(const Convolution& conv) {
  return conv.input.dtype == DType::float32 && conv.input.numel() > 0;
}

std::unique_ptr<ConvolutionMethod> method_for(const Convolution& conv, const Shape& output,
                                              Pass pass, bool allows_winograd) {
  if (is_depthwise(conv)) return by_channels(conv, output, pass);
  return allows_winograd && suits_winograd(conv) ? by_winograd(conv, pass)
                                                 : by_patches(conv, output, pass);
}

// A method, and its jobs shared among the threads.
struct Plan {
  Plan(const Convolution& conv, const View& output, Pass pass, bool allows_winograd = true)
      : method(method_for(conv, output.shape, pass, allows_winograd)),
        split(method->jobs(), method->shares_filters()
                                  ? 0
                                  : (conv.input.numel() + output.numel()) / method->jobs()) {}

  std::unique_ptr<ConvolutionMethod> method;
  Split split;
};

bool has_outlier(const View& x) {
  return !(floats(x.as<float>(), x.numel()).abs() <= winograd_limit).all();
}

// Does the work again by patches if an outlier may have spoiled its neighbours. A norm in training
// needs none of this, since its statistics carry an outlier to every output anyway.
void run_with_care(const Convolution& conv, const View& output, Pass pass,
                   const std::function<void(const Plan&)>& work) {
  const Plan plan(conv, output, pass);
  work(plan);
  if (!plan.method->may_have_met_outlier()) return;
  if (has_outlier(conv.input) || (pass == Pass::backward && has_outlier(output))) {
    work(Plan(conv, output, pass, false));
  }
}

void run_backward(const Convolution& conv, const Plan& plan, const Source& dy,
                  const ConvolutionGradients& gradients) {
  const int64_t weights = gradients.weight ? conv.weight.numel() : 0;
  plan.split.sum(gradients.weight.as<float>(), weights, [&](Range jobs, float* dweight) {
    floats(dweight, weights) = 0;
    plan.method->backward(jobs, dy, gradients.input.as<float>(), gradients.adds_to_input,
                          gradients.weight ? dweight : nullptr);
  });
}

}  // namespace

void CpuBackend::convolve(const Convolution& conv, const View& y) {
  if (!has_fast_path(conv)) return ReferenceBackend::convolve(conv, y);
  run_with_care(conv, y, Pass::forward, [&](const Plan& plan) {
    plan.split.run(
        [&](int, Range jobs) { plan.method->forward(jobs, y.as<float>(), {[](Range) {}}); });
  });
}

void CpuBackend::convolve_and_moments(const Convolution& conv, const View& y,
                                      const Moments& moments) {
  if (!has_fast_path(conv)) return Backend::convolve_and_moments(conv, y, moments);
  const Plan plan(conv, y, Pass::forward);
  std::vector<MomentsStage> parts(plan.split.parts(), MomentsStage(y.shape.back()));
  plan.split.run([&](int part, Range jobs) {
    MomentsStage stage(y.shape.back());  // apart from the others, so that no cache line is shared
    const auto gather = [&](Range elements) { stage.add(y.as<float>(), elements); };
    plan.method->forward(jobs, y.as<float>(), {gather});
    parts[part] = std::move(stage);
  });
  MomentsStage::store(parts, moments);
}

void CpuBackend::convolve_and_normalize(const Convolution& conv, const Norm& norm, const View& y) {
  if (!has_fast_path(conv)) return Backend::convolve_and_normalize(conv, norm, y);
  run_with_care(conv, y, Pass::forward, [&](const Plan& plan) {
    plan.split.run([&](int, Range jobs) {
      ActivationStage stage(norm, norm.activation->value);
      const auto activate = [&](Range elements) {
        stage.normalize(y.as<float>(), elements, y.as<float>());
      };
      plan.method->forward(jobs, y.as<float>(), {activate, norm.shortcut.as<float>()});
    });
  });
}

void CpuBackend::convolve_backward(const Convolution& conv, const View& dy,
                                   const ConvolutionGradients& gradients) {
  if (!has_fast_path(conv)) return ReferenceBackend::convolve_backward(conv, dy, gradients);
  const auto work = [&](const Plan& plan) { run_backward(conv, plan, Source::of(dy), gradients); };
  if (!gradients.adds_to_input) return run_with_care(conv, dy, Pass::backward, work);
  work(Plan(conv, dy, Pass::backward, !has_outlier(conv.input) && !has_outlier(dy)));  // only once
}

// The gradient between the norm and the convolution exists only a few rows at a time.
void CpuBackend::normalize_and_convolve_backward(const Convolution& conv, const View& convolved,
                                                 const Norm& norm, const NormGradients& sums,
                                                 const ConvolutionGradients& gradients) {
  if (!has_fast_path(conv)) {
    return Backend::normalize_and_convolve_backward(conv, convolved, norm, sums, gradients);
  }
  const InputGradientStage stage(convolved, norm, sums);
  const auto compute = [&](Range elements, float* buffer) {
    stage.compute(elements, buffer);
    return buffer;
  };
  run_backward(conv, Plan(conv, convolved, Pass::backward),
               {compute, {convolved.as<float>(), sums.z.as<float>()}}, gradients);
}

}  // namespace wick::kernels
