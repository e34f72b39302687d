#include <functional>

#include <wick/core/kernels/cpu/convolution.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/norm.hpp>

namespace wick::kernels {
namespace {

using Pass = ConvolutionMethod::Pass;

bool is_float32(const Convolution& conv) {
  return conv.input.dtype == DType::float32 && conv.input.numel() > 0;
}

bool has_method(const Convolution& conv) {
  return is_float32(conv) && (conv.groups() == 1 || is_depthwise(conv));
}

std::unique_ptr<ConvolutionMethod> method_for(const Convolution& conv, const Shape& output,
                                              Pass pass, bool allows_winograd) {
  if (is_depthwise(conv)) return by_channels(conv, output, pass);
  return allows_winograd && suits_winograd(conv) ? by_winograd(conv, pass)
                                                 : by_patches(conv, output, pass);
}

// Groups that have no method are convolved one by one. This is a copy of one group's channels.
class GroupOf {
 public:
  GroupOf(Backend& backend, const View& images, int64_t groups)
      : backend_(backend),
        images_(images),
        width_(images.shape[3] / groups),
        copy_(backend, images.dtype, {images.shape[0], images.shape[1], images.shape[2], width_}) {}

  const View& view() const { return copy_.view(); }
  const View& read(int64_t group) const {
    backend_.copy(table(), within(group), {view(), {width_, 1}});
    return view();
  }
  void write(int64_t group) const { backend_.copy(table(), {view(), {width_, 1}}, within(group)); }

 private:
  Shape table() const { return {view().numel() / width_, width_}; }
  Strided within(int64_t group) const { return {images_, {images_.shape[3], 1}, group * width_}; }

  Backend& backend_;
  const View& images_;
  int64_t width_;
  Temporary copy_;
};

View filters_of(View weight, int64_t group, int64_t groups) {
  if (!weight) return weight;
  weight.shape[0] /= groups;
  weight.data = weight.as<float>() + group * weight.numel();
  return weight;
}

void convolve_groups(Backend& backend, const Convolution& conv, const View& y) {
  const int64_t groups = conv.groups();
  const GroupOf x(backend, conv.input, groups);
  const GroupOf result(backend, y, groups);
  for (int64_t g = 0; g < groups; ++g) {
    backend.convolve({x.read(g), filters_of(conv.weight, g, groups), conv.sliding}, result.view());
    result.write(g);
  }
}

void convolve_groups_backward(Backend& backend, const Convolution& conv, const View& dy,
                              const ConvolutionGradients& gradients) {
  const int64_t groups = conv.groups();
  const GroupOf x(backend, conv.input, groups);
  const GroupOf gradient(backend, dy, groups);
  const GroupOf dx(backend, gradients.input ? gradients.input : conv.input, groups);
  for (int64_t g = 0; g < groups; ++g) {
    if (gradients.adds_to_input) dx.read(g);
    backend.convolve_backward({x.read(g), filters_of(conv.weight, g, groups), conv.sliding},
                              gradient.read(g),
                              {gradients.input ? dx.view() : View{},
                               filters_of(gradients.weight, g, groups), gradients.adds_to_input});
    if (gradients.input) dx.write(g);
  }
}

// A method, and its jobs shared among the threads.
struct Plan {
  Plan(const Convolution& conv, const View& output, Pass pass, bool allows_winograd = true)
      : method(method_for(conv, output.shape, pass, allows_winograd)),
        split(method->jobs(), (conv.input.numel() + output.numel()) / method->jobs()) {}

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

// Each thread sums a weight gradient of its own, and these are added up in order.
void run_backward(const Convolution& conv, const Plan& plan, const Source& dy,
                  const ConvolutionGradients& gradients) {
  const int64_t weights = gradients.weight ? conv.weight.numel() : 0;
  const Scratch others((plan.split.parts() - 1) * weights);
  const auto share = [&](int64_t part) {
    return part == 0 ? gradients.weight.as<float>() : others.data() + (part - 1) * weights;
  };
  plan.split.run([&](int part, Range jobs) {
    floats(share(part), weights) = 0;
    plan.method->backward(jobs, dy, gradients.input.as<float>(), gradients.adds_to_input,
                          gradients.weight ? share(part) : nullptr);
  });
  if (!gradients.weight) return;

  Split(weights, plan.split.parts()).run([&](int, Range some) {
    for (int part = 1; part < plan.split.parts(); ++part) {
      floats(share(0) + some.begin, some.size()) += floats(share(part) + some.begin, some.size());
    }
  });
}

}  // namespace

void CpuBackend::convolve(const Convolution& conv, const View& y) {
  if (!is_float32(conv)) return ReferenceBackend::convolve(conv, y);
  if (!has_method(conv)) return convolve_groups(*this, conv, y);
  run_with_care(conv, y, Pass::forward, [&](const Plan& plan) {
    plan.split.run(
        [&](int, Range jobs) { plan.method->forward(jobs, y.as<float>(), {[](Range) {}}); });
  });
}

void CpuBackend::convolve_and_moments(const Convolution& conv, const View& y,
                                      const Moments& moments) {
  if (!has_method(conv)) return Backend::convolve_and_moments(conv, y, moments);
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
  if (!has_method(conv)) return Backend::convolve_and_normalize(conv, norm, y);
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
  if (!is_float32(conv)) return ReferenceBackend::convolve_backward(conv, dy, gradients);
  if (!has_method(conv)) return convolve_groups_backward(*this, conv, dy, gradients);
  const auto work = [&](const Plan& plan) { run_backward(conv, plan, Source::of(dy), gradients); };
  if (!gradients.adds_to_input) return run_with_care(conv, dy, Pass::backward, work);
  work(Plan(conv, dy, Pass::backward, !has_outlier(conv.input) && !has_outlier(dy)));  // only once
}

// The gradient between the norm and the convolution exists only a few rows at a time.
void CpuBackend::normalize_and_convolve_backward(const Convolution& conv, const View& convolved,
                                                 const Norm& norm, const NormGradients& sums,
                                                 const ConvolutionGradients& gradients) {
  if (!has_method(conv)) {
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
