#include <cmath>

#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>
#include <wick/core/kernels/reference/array.hpp>

// Pooling, with all the channels of a pixel at once.

namespace wick::kernels {
namespace {

// Calls visit(offset in y, the offsets in x of the window's pixels) for each output pixel of
// `images`.
template <class Visit>
void for_each_window(const Pooling& pooling, const View& x, const View& y, Range images,
                     const Visit& visit) {
  const int64_t channels = x.shape[3];
  std::vector<int64_t> pixels;
  int64_t output = images.begin * y.shape[1] * y.shape[2] * channels;
  for (int64_t n = images.begin; n < images.end; ++n) {
    for (int64_t p = 0; p < y.shape[1]; ++p) {
      for (int64_t q = 0; q < y.shape[2]; ++q, output += channels) {
        pixels.clear();
        for_each_in_window(x, pooling.size, pooling.size, pooling.sliding, p, q,
                           [&](int64_t, int64_t, int64_t h, int64_t w) {
                             pixels.push_back(((n * x.shape[1] + h) * x.shape[2] + w) * channels);
                           });
        for (const int64_t pixel : pixels)
          prefetch_after(x.as<float>(), {pixel, pixel + channels},
                         pooling.sliding.stride * x.shape[2] * channels);
        visit(output, pixels);
      }
    }
  }
}

// For packets or floats. NaN, which alone differs from itself, counts as the largest.
template <class T>
auto beats(T value, T best) {
  return value > best || value != value;  // NOLINT(misc-redundant-expression)
}

float share_of_window(const Pooling& pooling) {
  return 1 / static_cast<float>(pooling.size * pooling.size);
}

}  // namespace

void CpuBackend::pool(const Pooling& pooling, const View& x, const View& y) {
  if (x.dtype != DType::float32) return ReferenceBackend::pool(pooling, x, y);
  const int64_t channels = x.shape[3];
  const bool is_max = pooling.kind == Pooling::Kind::max;
  const float share = share_of_window(pooling);
  Split(x.shape[0], x.numel() / x.shape[0]).run([&](int, Range images) {
    for_each_window(pooling, x, y, images, [&](int64_t output, const std::vector<int64_t>& pixels) {
      const auto combine = [&]<class T>(T result, const auto& read) {
        for (const int64_t pixel : pixels) {
          const T value = read(x.as<float>() + pixel);
          const T larger = beats(value, result) ? value : result;
          result = is_max ? larger : result + value * share;
        }
        return result;
      };
      const float start = is_max ? -INFINITY : 0;
      float* to = y.as<float>() + output;
      int64_t c = 0;
      for (; c + lanes <= channels; c += lanes) {
        store(to + c, combine(broadcast(start), [=](const float* from) { return load(from + c); }));
      }
      for (; c < channels; ++c) to[c] = combine(start, [=](const float* from) { return from[c]; });
    });
  });
}

void CpuBackend::pool_backward(const Pooling& pooling, const View& x, const View& dy,
                               const View& dx) {
  if (x.dtype != DType::float32) return ReferenceBackend::pool_backward(pooling, x, dy, dx);
  const int64_t channels = x.shape[3];
  const int64_t image_size = x.numel() / x.shape[0];
  const float share = share_of_window(pooling);
  Split(x.shape[0], image_size).run([&](int, Range images) {
    const auto spread = [&](int64_t output, const std::vector<int64_t>& pixels) {
      const float* gradient = dy.as<float>() + output;
      if (pooling.kind == Pooling::Kind::average) {
        for (const int64_t pixel : pixels) {
          float* to = dx.as<float>() + pixel;
          for_each_element(channels, [=](int64_t c) { to[c] += gradient[c] * share; });
        }
        return;
      }
      // T is a packet or one float. The winner is known by its place in the window.
      const auto route = [&]<class T>(int64_t c, const T zero, const auto& read,
                                      const auto& write) {
        T best = read(x.as<float>() + pixels[0] + c);
        T winner = zero;
        for (size_t i = 1; i < pixels.size(); ++i) {
          const T value = read(x.as<float>() + pixels[i] + c);
          const auto wins = beats(value, best);
          winner = wins ? zero + static_cast<float>(i) : winner;
          best = wins ? value : best;
        }
        for (size_t i = 0; i < pixels.size(); ++i) {
          float* to = dx.as<float>() + pixels[i] + c;
          write(to, read(to) + (winner == static_cast<float>(i) ? read(gradient + c) : zero));
        }
      };
      int64_t c = 0;
      for (; c + lanes <= channels; c += lanes) {
        route(
            c, broadcast(0), [](const float* from) { return load(from); },
            [](float* to, Packet value) { store(to, value); });
      }
      for (; c < channels; ++c) {
        route(
            c, 0.0F, [](const float* from) { return *from; },
            [](float* to, float value) { *to = value; });
      }
    };
    for_each_piece(images, 1, [&](Range image) {
      floats(dx.as<float>() + image.begin * image_size, image_size) = 0;
      for_each_window(pooling, x, dy, image, spread);
    });
  });
}

}  // namespace wick::kernels
