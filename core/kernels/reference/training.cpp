#include <cmath>

#include <wick/core/indexing.hpp>
#include <wick/core/kernels/augmentation.hpp>
#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/kernels/sampling.hpp>

// What only training needs: drawing a batch, updating the parameters, and dropout.

namespace wick::kernels {

void ReferenceBackend::draw_batch(const BatchSource& source, const View& images,
                                  const View& labels) {
  const int64_t height = images.shape[1];
  const int64_t width = images.shape[2];
  int64_t& position = *source.position.as<int64_t>();

  with_floating_type(images.dtype, [&]<class T>() {
    for (int64_t n = 0; n < images.shape[0]; ++n, ++position) {
      const Sample sample = sample_at(position, source.images.shape[0], source.sampling);
      const float aspect = source.aspects ? source.aspects.as<float>()[sample.image] : 1;
      const Crop crop(position, height, width, aspect, source.sampling);
      const Cutout cutout(position, height, width, source.sampling);
      const auto* image = source.images[sample.image].as<uint8_t>();
      labels.as<int64_t>()[n] = source.labels.as<int64_t>()[sample.image];
      for_each_index({height, width, images.shape[3]}, [&](const Shape& at) {
        const int64_t h = sample.row(at[0], height);
        const int64_t w = sample.column(at[1], width);
        const int64_t c = at[2];
        const bool inside = h >= 0 && h < height && w >= 0 && w < width;
        const T pixel = inside ? crop.byte_at(image, images.shape[3], h, w, c) : 0;
        Array<T>{images}(n, at[0], at[1], c) =
            cutout.covers(at[0], at[1])
                ? 0
                : (pixel / 255 - source.mean.as<T>()[c]) / source.std.as<T>()[c];
      });
    }
  });
}

void ReferenceBackend::sgd(const std::vector<Update>& updates, const View& rate,
                           const SgdSettings& settings) {
  const double lr = *rate.as<double>();
  for (const Update& update : updates) {
    const int64_t size = update.parameter.numel();
    with_floating_type(update.parameter.dtype, [&]<class T>() {
      const Array<T> p(update.parameter);
      const Array<T> v(update.momentum);
      for (int64_t i = 0; i < size; ++i) {
        const double g = update.gradient.as<T>()[i] + update.weight_decay * p[i];
        v[i] = static_cast<T>(settings.momentum * v[i] + g);
        p[i] =
            static_cast<T>(p[i] - lr * (settings.nesterov ? g + settings.momentum * v[i] : v[i]));
      }
    });
  }
}

void ReferenceBackend::adam(const std::vector<Update>& updates, const View& rate,
                            const AdamSettings& settings) {
  const double lr = *rate.as<double>();
  for (const Update& update : updates) {
    const int64_t size = update.parameter.numel();
    // m and v start at 0, which biases them low by these factors.
    const int64_t t = ++*update.steps.as<int64_t>();
    const double m_bias = 1 - std::pow(settings.beta1, t);
    const double v_bias = 1 - std::pow(settings.beta2, t);
    const double decay = settings.decoupled_decay ? 0 : update.weight_decay;
    const double kept = settings.decoupled_decay ? 1 - lr * update.weight_decay : 1;
    with_floating_type(update.parameter.dtype, [&]<class T>() {
      const Array<T> p(update.parameter);
      const Array<T> m(update.momentum);
      const Array<T> v(update.squares);
      for (int64_t i = 0; i < size; ++i) {
        const double g = update.gradient.as<T>()[i] + decay * p[i];
        m[i] = static_cast<T>(settings.beta1 * m[i] + (1 - settings.beta1) * g);
        v[i] = static_cast<T>(settings.beta2 * v[i] + (1 - settings.beta2) * g * g);
        const double step = (m[i] / m_bias) / (std::sqrt(v[i] / v_bias) + settings.eps);
        p[i] = static_cast<T>(kept * p[i] - lr * step);
      }
    });
  }
}

// As in PyTorch, a dropped NaN stays NaN.
void ReferenceBackend::dropout(const View& x, double p, uint64_t seed, const View& draw,
                               const View& y) {
  const DropoutMask mask(p, seed, *draw.as<int64_t>());
  const int64_t count = x.numel();
  with_floating_type(x.dtype, [&]<class T>() {
    for (int64_t i = 0; i < count; ++i) {
      y.as<T>()[i] = x.as<T>()[i] * static_cast<T>(mask.keeps(i) ? mask.scale : 0);
    }
  });
}

}  // namespace wick::kernels
