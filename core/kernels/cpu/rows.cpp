#include <numeric>

#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/packet_math.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>
#include <wick/core/kernels/cpu/reductions.hpp>
#include <wick/core/require.hpp>

// Kernels that work along the rows of a matrix, each while it is in the first-level cache.

namespace wick::kernels {
namespace {

// The steps of a softmax for one row: its largest element m, and exp(x − m) with its sum.
class Exponentials {
 public:
  explicit Exponentials(int64_t length) : length_(length), values_(round_up(length, lanes)) {}

  [[gnu::flatten]] void compute(const float* x) {
    // The last packet is filled up with −∞, which adds nothing. A NaN shows in the sum.
    const int64_t whole = length_ / lanes * lanes;
    Packet last = broadcast(-INFINITY);
    for (int64_t k = whole; k < length_; ++k) last[k - whole] = x[k];
    Packet best = last;
    for (int64_t k = 0; k < whole; k += lanes) best = Eigen::internal::pmax(best, load(x + k));
    const float m = Eigen::internal::predux_max(best);

    float* to = values_.data();
    for (int64_t k = 0; k < whole; k += lanes) store(to + k, packet_math::exp(load(x + k) - m));
    if (whole < length_) store(to + whole, packet_math::exp(last - m));
    largest = m;
    total = sum_of(round_up(length_, lanes), to);
  }

  // to = softmax(x)·factor
  void write_probabilities(double factor, float* to) const {
    const auto scale = static_cast<float>(factor / total);
    const float* from = values_.data();
    for_each_element(length_, [=](int64_t k) { to[k] = from[k] * scale; });
  }

  float largest = 0;
  double total = 0;

 private:
  int64_t length_;
  Scratch values_;
};

// Calls visit(n, the exponentials of row n) for each row of x.
template <class Visit>
void for_each_softmax(const View& x, const Visit& visit) {
  Split(x.shape[0], x.shape[1]).run([&](int, Range rows) {
    Exponentials row(x.shape[1]);
    for (int64_t n = rows.begin; n < rows.end; ++n) {
      row.compute(x.as<float>() + n * x.shape[1]);
      visit(n, row);
    }
  });
}

}  // namespace

void CpuBackend::softmax(const View& x, const View& y) {
  if (x.dtype != DType::float32) return ReferenceBackend::softmax(x, y);
  for_each_softmax(x, [&](int64_t n, const Exponentials& row) {
    row.write_probabilities(1, y.as<float>() + n * x.shape[1]);
  });
}

void CpuBackend::log_softmax(const View& x, const View& y) {
  if (x.dtype != DType::float32) return ReferenceBackend::log_softmax(x, y);
  const int64_t classes = x.shape[1];
  for_each_softmax(x, [&](int64_t n, const Exponentials& row) {
    const float* from = x.as<float>() + n * classes;
    float* to = y.as<float>() + n * classes;
    const float largest = row.largest;
    const auto log_total = static_cast<float>(std::log(row.total));
    for_each_element(classes, [=](int64_t k) { to[k] = (from[k] - largest) - log_total; });
  });
}

void CpuBackend::cross_entropy(const View& logits, const View& labels, const View& loss,
                               const View& dlogits) {
  const int64_t count = logits.shape[0];
  const int64_t classes = logits.shape[1];
  const std::span<const int64_t> label(labels.as<int64_t>(), count);
  // For a batch of images this costs nothing beside the network, and stored runs resume to the
  // reference's bits. The reference also names a bad label.
  if (logits.dtype != DType::float32 || (count <= 1024 && classes <= 256) ||
      std::ranges::min(label) < 0 || std::ranges::max(label) >= classes) {
    return ReferenceBackend::cross_entropy(logits, labels, loss, dlogits);
  }
  const double share = 1 / static_cast<double>(count);
  std::vector<double> losses(count);
  for_each_softmax(logits, [&](int64_t n, const Exponentials& row) {
    const int64_t at = n * classes + label[n];
    losses[n] = std::log(row.total) - (double{logits.as<float>()[at]} - row.largest);
    row.write_probabilities(share, dlogits.as<float>() + n * classes);
    dlogits.as<float>()[at] -= static_cast<float>(share);
  });
  *loss.as<float>() = static_cast<float>(std::reduce(losses.begin(), losses.end()) * share);
}

void CpuBackend::standardize(const View& x, double eps, const View& y, const View& scale) {
  if (x.dtype != DType::float32) return ReferenceBackend::standardize(x, eps, y, scale);
  const int64_t width = x.shape[1];
  const double share = 1 / static_cast<double>(width);
  Split(x.shape[0], width).run([&](int, Range rows) {
    for (int64_t n = rows.begin; n < rows.end; ++n) {
      const float* from = x.as<float>() + n * width;
      float* to = y.as<float>() + n * width;
      // Measured from the first element, a mean that dwarfs the deviation loses no digits.
      const float origin = from[0];
      const auto mean =
          static_cast<float>(share * sum_of(width, [=](auto v) { return v - origin; }, from));
      const auto centred = [=](auto v) { return (v - origin) - mean; };
      const double squares = sum_of(width, [=](auto v) { return centred(v) * centred(v); }, from);
      const float factor = 1 / std::sqrt(static_cast<float>(share * squares + eps));
      scale.as<float>()[n] = factor;
      for_each_element(width, [=](int64_t k) { to[k] = centred(from[k]) * factor; });
    }
  });
}

void CpuBackend::standardize_backward(const View& y, const View& scale, const View& dy,
                                      const View& dx) {
  if (y.dtype != DType::float32) return ReferenceBackend::standardize_backward(y, scale, dy, dx);
  const int64_t width = y.shape[1];
  const double share = 1 / static_cast<double>(width);
  Split(y.shape[0], width).run([&](int, Range rows) {
    for (int64_t n = rows.begin; n < rows.end; ++n) {
      const float* row = y.as<float>() + n * width;
      const float* drow = dy.as<float>() + n * width;
      float* to = dx.as<float>() + n * width;
      const auto shift = static_cast<float>(share * sum_of(width, drow));
      const auto slope = static_cast<float>(
          share * sum_of(width, [](auto a, auto b) { return a * b; }, drow, row));
      const float factor = scale.as<float>()[n];
      for_each_element(width,
                       [=](int64_t k) { to[k] = factor * (drow[k] - shift - row[k] * slope); });
    }
  });
}

}  // namespace wick::kernels
