#include <algorithm>
#include <cmath>

#include <wick/core/kernels/augmentation.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

// The two ends of a training step, as loops that the compiler can vectorise.

namespace wick::kernels {
namespace {

constexpr int64_t byte_values = 256;

}  // namespace

void CpuBackend::draw_batch(const BatchSource& source, const View& images, const View& labels) {
  if (images.dtype != DType::float32) return ReferenceBackend::draw_batch(source, images, labels);
  const int64_t height = images.shape[1];
  const int64_t width = images.shape[2];
  const int64_t channels = images.shape[3];
  std::vector<float> normalised;  // (C, 256): what each byte becomes
  normalised.reserve(channels * byte_values);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t byte = 0; byte < byte_values; ++byte) {
      normalised.push_back((static_cast<float>(byte) / 255 - source.mean.as<float>()[c]) /
                           source.std.as<float>()[c]);
    }
  }

  int64_t& position = *source.position.as<int64_t>();
  const int64_t image_size = height * width * channels;
  Split(images.shape[0], image_size).run([&](int, Range some) {
    float* to = images.as<float>() + some.begin * image_size;
    for (int64_t n = some.begin; n < some.end; ++n) {
      const Sample sample = sample_at(position + n, source.images.shape[0], source.sampling);
      labels.as<int64_t>()[n] = source.labels.as<int64_t>()[sample.image];
      const uint8_t* image = source.images.as<uint8_t>() + sample.image * image_size;
      const float aspect = source.aspects ? source.aspects.as<float>()[sample.image] : 1;
      const bool is_scaled = aspect != 1 || source.sampling.resized_crop;
      const Crop crop(position + n, height, width, aspect, source.sampling);
      const Cutout cutout(position + n, height, width, source.sampling);
      const auto draw = [=, table = normalised.data()](const auto& byte_at) {
        for (int64_t row = 0; row < height; ++row) {
          const int64_t h = sample.row(row, height);
          for (int64_t c = 0; c < channels; ++c) {
            for (int64_t column = 0; column < width; ++column) {
              const int64_t w = sample.column(column, width);
              const bool inside = h >= 0 && h < height && w >= 0 && w < width;
              const int64_t byte = inside ? byte_at(h, w, c) : 0;
              to[(row * width + column) * channels + c] = table[c * byte_values + byte];
            }
          }
        }
      };
      if (is_scaled) {
        draw([&](int64_t h, int64_t w, int64_t c) {
          return crop.byte_at(image, channels, h, w, c);
        });
      } else {
        draw(
            [=](int64_t h, int64_t w, int64_t c) { return image[(h * width + w) * channels + c]; });
      }
      for (int64_t row = 0; row < height && source.sampling.cutout > 0; ++row) {
        for (int64_t column = 0; column < width; ++column) {
          if (!cutout.covers(row, column)) continue;
          std::fill_n(to + (row * width + column) * channels, channels, 0.0F);
        }
      }
      to += image_size;
    }
  });
  position += images.shape[0];
}

void CpuBackend::sgd(const std::vector<Update>& updates, const View& rate,
                     const SgdSettings& settings) {
  for (const Update& update : updates) {
    if (update.parameter.dtype != DType::float32) {
      ReferenceBackend::sgd({update}, rate, settings);
      continue;
    }
    Split(update.parameter.numel(), 1).run([&](int, Range some) {
      const auto lr = static_cast<float>(*rate.as<double>());
      const auto decay = static_cast<float>(update.weight_decay);
      const auto kept = static_cast<float>(settings.momentum);
      const bool nesterov = settings.nesterov;
      const float* gradient = update.gradient.as<float>();
      auto* p = update.parameter.as<float>();
      auto* v = update.momentum.as<float>();
      for (int64_t i = some.begin; i < some.end; ++i) {
        const float g = gradient[i] + decay * p[i];
        v[i] = kept * v[i] + g;
        p[i] -= lr * (nesterov ? g + kept * v[i] : v[i]);
      }
    });
  }
}

void CpuBackend::adam(const std::vector<Update>& updates, const View& rate,
                      const AdamSettings& settings) {
  for (const Update& update : updates) {
    if (update.parameter.dtype != DType::float32) {
      ReferenceBackend::adam({update}, rate, settings);
      continue;
    }
    const int64_t t = ++*update.steps.as<int64_t>();
    const double m_bias = 1 - std::pow(settings.beta1, t);
    const double v_bias = 1 - std::pow(settings.beta2, t);
    Split(update.parameter.numel(), 1).run([&](int, Range some) {
      const auto lr = static_cast<float>(*rate.as<double>() / m_bias);
      const auto v_scale = static_cast<float>(1 / v_bias);
      const auto m_share = static_cast<float>(1 - settings.beta1);
      const auto v_share = static_cast<float>(1 - settings.beta2);
      const auto eps = static_cast<float>(settings.eps);
      const auto decay = static_cast<float>(settings.decoupled_decay ? 0 : update.weight_decay);
      const auto kept = static_cast<float>(
          settings.decoupled_decay ? 1 - *rate.as<double>() * update.weight_decay : 1);
      const float* gradient = update.gradient.as<float>();
      auto* p = update.parameter.as<float>();
      auto* m = update.momentum.as<float>();
      auto* v = update.squares.as<float>();
      for (int64_t i = some.begin; i < some.end; ++i) {
        const float g = gradient[i] + decay * p[i];
        m[i] += m_share * (g - m[i]);
        // g² or v·v_scale may overflow where v does not. Then they go in an order that is safe.
        const float usual = v[i] + v_share * (g * g - v[i]);
        const bool is_huge = !(usual < 0x1p64F);
        v[i] = is_huge ? (1 - v_share) * v[i] + v_share * g * g : usual;
        const float root = std::sqrt(v[i] * (is_huge ? 0x1p-64F * v_scale : v_scale));
        p[i] = kept * p[i] - lr * m[i] / (root * (is_huge ? 0x1p32F : 1) + eps);
      }
    });
  }
}

}  // namespace wick::kernels
