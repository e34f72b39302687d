#include <functional>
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

// x̂ = (x − mean) / √(variance + eps), for the elements of one row.
struct Standardizer {
  [[gnu::always_inline]] Standardizer(const float* row, int64_t width, const RowNorm& norm)
      : origin(norm.centres ? row[0] : 0) {
    const double share = 1 / static_cast<double>(width);
    if (norm.centres) {
      mean = static_cast<float>(share * sum_of(width, [&](auto v) { return v - origin; }, row));
    }
    const double squares = sum_of(width, [&](auto v) { return centred(v) * centred(v); }, row);
    factor = 1 / std::sqrt(static_cast<float>(share * squares + norm.eps));
  }

  template <class T>
  T centred(T value) const {
    return (value - origin) - mean;
  }
  float operator()(float value) const { return centred(value) * factor; }

  // Measured from the first element, a mean that dwarfs the deviation loses no digits.
  float origin;
  float mean = 0;
  float factor = 0;
};

constexpr int64_t rows_summed_in_float = 64;  // one long float32 sum would drift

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

void CpuBackend::layer_norm(const View& x, const RowNorm& norm, const View& weight,
                            const View& bias, const View& y) {
  if (x.dtype != DType::float32) return Backend::layer_norm(x, norm, weight, bias, y);
  const int64_t width = x.shape[1];
  const float* scale = weight.as<float>();
  const float* shift = bias.as<float>();
  Split(x.shape[0], width).run([&](int, Range rows) {
    for (int64_t n = rows.begin; n < rows.end; ++n) {
      const float* from = x.as<float>() + n * width;
      float* to = y.as<float>() + n * width;
      const Standardizer standardized(from, width, norm);
      for_each_element(width,
                       [=](int64_t k) { to[k] = standardized(from[k]) * scale[k] + shift[k]; });
    }
  });
}

void CpuBackend::layer_norm_backward(const View& x, const RowNorm& norm, const View& weight,
                                     const View& dy, const View& dx, const View& dweight,
                                     const View& dbias) {
  if (x.dtype != DType::float32) {
    return Backend::layer_norm_backward(x, norm, weight, dy, dx, dweight, dbias);
  }
  const int64_t width = x.shape[1];
  const double share = 1 / static_cast<double>(width);
  const float* scale = weight.as<float>();
  const Split split(x.shape[0], width);
  std::vector<double> totals(split.parts() * 2 * width);  // each thread's dweight and dbias
  split.run([&](int part, Range rows) {
    const Scratch recent(2 * width);
    float* sums = recent.data();
    for_each_piece(rows, rows_summed_in_float, [&](Range some) {
      std::fill_n(sums, 2 * width, 0.0F);
      for (int64_t n = some.begin; n < some.end; ++n) {
        const float* row = x.as<float>() + n * width;
        const float* drow = dy.as<float>() + n * width;
        float* to = dx.as<float>() + n * width;
        const Standardizer standardized(row, width, norm);
        const auto along = [=](auto d, auto w, auto v) { return d * w * standardized.centred(v); };
        const auto shift = static_cast<float>(
            norm.centres ? share * sum_of(width, std::multiplies(), drow, scale) : 0);
        const auto slope = static_cast<float>(share * standardized.factor *
                                              sum_of(width, along, drow, scale, row));
        for_each_element(width, [=](int64_t k) {
          const float value = standardized(row[k]);
          sums[k] += drow[k] * value;
          sums[width + k] += drow[k];
          to[k] = standardized.factor * (drow[k] * scale[k] - shift - value * slope);
        });
      }
      double* total = totals.data() + part * 2 * width;
      for_each_element(2 * width, [=](int64_t k) { total[k] += sums[k]; });
    });
  });
  for (int64_t at = 2 * width; at < std::ssize(totals); ++at)
    totals[at % (2 * width)] += totals[at];
  std::copy_n(totals.begin(), width, dweight.as<float>());
  std::copy_n(totals.begin() + width, width, dbias.as<float>());
}

}  // namespace wick::kernels
