#include <algorithm>
#include <cmath>

#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>

// Batch norm, shortcut and activation. Channels are the last axis, so element i belongs to channel
// i mod C, and each channel has M = numel / C values.
//
//   σ = √(variance + eps)                   x̂ = (x − mean) / σ
//   z = x̂·weight + bias + shortcut          y = f(z)

namespace wick::kernels {
namespace {

template <class T>
double deviation(const Norm& norm, int64_t c) {
  return std::sqrt(norm.variance.as<T>()[c] + norm.eps);
}

template <class T>
double standardized(const View& x, const Norm& norm, int64_t i) {
  const int64_t c = i % x.shape.back();
  return (double{x.as<T>()[i]} - norm.mean.as<T>()[c]) / deviation<T>(norm, c);
}

// Puts z and the activation's parameters for element i into a program's first registers.
template <class T>
void load_arguments(const View& x, const Norm& norm, int64_t i, std::vector<T>& registers) {
  const int64_t c = i % x.shape.back();
  const double shortcut = norm.shortcut ? norm.shortcut.as<T>()[i] : 0;
  registers[0] = static_cast<T>(standardized<T>(x, norm, i) * norm.weight.as<T>()[c] +
                                norm.bias.as<T>()[c] + shortcut);
  for (size_t k = 0; k < norm.parameters.size(); ++k) {
    registers[1 + k] = norm.parameters[k].as<T>()[c % norm.parameters[k].shape[0]];
  }
}

}  // namespace

// Two passes, because E[x²] − E[x]² cancels when the mean is large.
void ReferenceBackend::moments(const View& x, const Moments& moments) {
  const int64_t size = x.numel();
  const int64_t channels = x.shape.back();
  const int64_t count = size / channels;
  std::vector<double> means(channels);
  std::vector<double> variances(channels);
  with_floating_type(x.dtype, [&]<class T>() {
    for (int64_t i = 0; i < size; ++i) means[i % channels] += x.as<T>()[i];
    for (double& mean : means) mean /= static_cast<double>(count);
    for (int64_t i = 0; i < size; ++i) {
      const double difference = x.as<T>()[i] - means[i % channels];
      variances[i % channels] += difference * difference / static_cast<double>(count);
    }
  });
  store_moments(means, variances, count, moments);
}

void store_moments(const std::vector<double>& means, const std::vector<double>& variances,
                   int64_t count, const Moments& moments) {
  const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
  with_floating_type(moments.mean.dtype, [&]<class T>() {
    const auto blend = [&](T& running, double batch) {
      running = static_cast<T>((1 - moments.momentum) * running + moments.momentum * batch);
    };
    for (size_t c = 0; c < means.size(); ++c) {
      moments.mean.as<T>()[c] = static_cast<T>(means[c]);
      moments.variance.as<T>()[c] = static_cast<T>(variances[c]);
      blend(moments.running_mean.as<T>()[c], means[c]);
      blend(moments.running_variance.as<T>()[c], variances[c] * unbiased);
    }
  });
  ++*moments.batches_tracked.as<int64_t>();
}

void ReferenceBackend::normalize(const View& x, const Norm& norm, const View& y) {
  const formula::Program& f = norm.activation->value;
  const int64_t size = x.numel();
  with_floating_type(x.dtype, [&]<class T>() {
    std::vector<T> registers(f.registers());
    for (int64_t i = 0; i < size; ++i) {
      load_arguments(x, norm, i, registers);
      f.run<T>(registers);
      y.as<T>()[i] = registers[f.outputs[0]];
    }
  });
}

// dz = dy·f′(z)        dweight = Σ dz·x̂        dbias = Σ dz
// z is computed again here, which costs less than keeping it.
void ReferenceBackend::normalize_gradient_sums(const View& x, const Norm& norm, const View& dy,
                                               const NormGradients& gradients) {
  const formula::Program& df = norm.activation->gradients;
  const int64_t size = x.numel();
  const int64_t channels = x.shape.back();
  std::vector<double> dweight(channels);
  std::vector<double> dbias(channels);
  std::vector<std::vector<double>> dparameters;
  for (const View& parameter : norm.parameters) dparameters.emplace_back(parameter.numel());

  with_floating_type(x.dtype, [&]<class T>() {
    std::vector<T> registers(df.registers());
    for (int64_t i = 0; i < size; ++i) {
      load_arguments(x, norm, i, registers);
      registers[df.inputs - 1] = dy.as<T>()[i];
      df.run<T>(registers);

      const T dz = registers[df.outputs[0]];
      gradients.z.as<T>()[i] = dz;
      dweight[i % channels] += dz * standardized<T>(x, norm, i);
      dbias[i % channels] += dz;
      for (size_t k = 0; k < dparameters.size(); ++k) {
        dparameters[k][i % dparameters[k].size()] += registers[df.outputs[1 + k]];
      }
    }
    std::ranges::copy(dweight, gradients.weight.as<T>());
    std::ranges::copy(dbias, gradients.bias.as<T>());
    for (size_t k = 0; k < dparameters.size(); ++k) {
      std::ranges::copy(dparameters[k], gradients.parameters[k].as<T>());
    }
  });
}

// dx = weight/σ · (dz − dbias/M − x̂·dweight/M)
// The two subtracted terms are x's influence through the batch's mean and variance.
void ReferenceBackend::normalize_gradient(const View& x, const Norm& norm,
                                          const NormGradients& gradients, const View& dx) {
  const int64_t size = x.numel();
  const int64_t channels = x.shape.back();
  const int64_t count = size / channels;
  with_floating_type(x.dtype, [&]<class T>() {
    for (int64_t i = 0; i < size; ++i) {
      const int64_t c = i % channels;
      double dz = gradients.z.as<T>()[i];
      if (norm.batch_statistics) {
        const double through_mean = gradients.bias.as<T>()[c];
        const double through_variance = standardized<T>(x, norm, i) * gradients.weight.as<T>()[c];
        dz -= (through_mean + through_variance) / static_cast<double>(count);
      }
      dx.as<T>()[i] = static_cast<T>(norm.weight.as<T>()[c] / deviation<T>(norm, c) * dz);
    }
  });
}

}  // namespace wick::kernels
