#include <utility>

#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/norm.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>

namespace wick::kernels {
namespace {

constexpr int64_t pixels_in_a_group = 4096;

int64_t span_for(int64_t channels) {
  return std::max<int64_t>(Interpreter::usual_block / channels, 1) * channels;
}

Eigen::ArrayXd doubles(const View& x) { return floats(x.as<float>(), x.numel()).cast<double>(); }

Eigen::ArrayXf repeated(const Eigen::ArrayXd& values, int64_t length) {
  Eigen::ArrayXf result(length);
  for (int64_t at = 0; at < length; at += values.size()) {
    std::ranges::copy(values, result.data() + at);
  }
  return result;
}

Eigen::ArrayXf as_span(const Eigen::ArrayXd& per_channel) {
  return repeated(per_channel, span_for(per_channel.size()));
}

Eigen::ArrayXd deviations(const Norm& norm) { return (doubles(norm.variance) + norm.eps).sqrt(); }

Split by_pixels(const View& x) { return {x.numel() / x.shape.back(), x.shape.back()}; }

Range elements_of(const View& x, Range pixels) {
  return {pixels.begin * x.shape.back(), pixels.end * x.shape.back()};
}

}  // namespace

ChannelSums::ChannelSums(int64_t channels)
    : recent_(Eigen::ArrayXf::Zero(span_for(channels))), totals_(Eigen::ArrayXd::Zero(channels)) {}

float* ChannelSums::for_next_span() {
  if (spans_ == spans_in_float) hand_over();
  ++spans_;
  return recent_.data();
}

void ChannelSums::hand_over() {
  for (int64_t at = 0; at < recent_.size(); at += totals_.size()) {
    for (int64_t c = 0; c < totals_.size(); ++c) totals_[c] += recent_[at + c];
  }
  recent_.setZero();
  spans_ = 0;
}

Eigen::ArrayXd ChannelSums::take() {
  hand_over();
  return std::exchange(totals_, Eigen::ArrayXd::Zero(totals_.size()));
}

MomentsStage::MomentsStage(int64_t channels)
    : channels_(channels),
      closed_{0, Eigen::ArrayXd::Zero(channels), Eigen::ArrayXd::Zero(channels)},
      differences_(channels),
      squares_(channels) {}

void MomentsStage::add(const float* x, Range elements) {
  for_each_piece(elements, span_for(channels_), [&](Range span) {
    const float* values = x + span.begin;
    // The first span is a group of its own, whose mean is then a fair guess.
    const bool is_first = closed_.count == 0;
    if (is_first) guess_ = as_span(floats(values, channels_).cast<double>());
    float* differences = differences_.for_next_span();
    float* squares = squares_.for_next_span();
    for_each_element(span.size(), [&](int64_t i) {
      const float difference = values[i] - guess_[i];
      differences[i] += difference;
      squares[i] += difference * difference;
    });
    group_elements_ += span.size();
    if (is_first || group_elements_ >= pixels_in_a_group * channels_) close_group();
  });
}

void MomentsStage::close_group() {
  if (group_elements_ == 0) return;
  const int64_t pixels = std::exchange(group_elements_, 0) / channels_;
  const auto count = static_cast<double>(pixels);
  const Eigen::ArrayXd miss = differences_.take() / count;
  closed_.merge({count, guess_.head(channels_).cast<double>() + miss,
                 squares_.take() - count * miss.square()});
  guess_ = as_span(closed_.mean);
}

// Chan's rule: the squares of a union are those of its parts, and of the gap between their means.
void MomentsStage::Summary::merge(const Summary& other) {
  if (other.count == 0) return;
  const Eigen::ArrayXd gap = other.mean - mean;
  const double share = other.count / (count + other.count);
  squares += other.squares + gap.square() * (count * share);
  mean += gap * share;
  count += other.count;
}

void MomentsStage::store(std::vector<MomentsStage>& parts, const Moments& moments) {
  for (MomentsStage& part : parts) part.close_group();
  Summary& all = parts[0].closed_;
  for (size_t i = 1; i < parts.size(); ++i) all.merge(parts[i].closed_);
  // Rounding can leave the squares of equal values just below zero.
  std::vector<double> variances;
  for (const double squares : all.squares) variances.push_back(std::max(squares, 0.0) / all.count);
  store_moments({all.mean.begin(), all.mean.end()}, variances, static_cast<int64_t>(all.count),
                moments);
}

ActivationStage::ActivationStage(const Norm& norm, const formula::Program& program)
    : norm_(norm),
      mean_(as_span(doubles(norm.mean))),
      scale_(as_span(doubles(norm.weight) / deviations(norm))),
      bias_(as_span(doubles(norm.bias))),
      f_(program, mean_.size()) {
  for (int64_t k = 0; k < std::ssize(norm.parameters); ++k) {
    floats(f_.input(1 + k), mean_.size()) = repeated(doubles(norm.parameters[k]), mean_.size());
  }
}

void ActivationStage::load_z(const float* x, Range span) {
  prefetch_after(x, span);
  float* z = f_.input(0);
  const auto normalized = [&](int64_t i) {
    return (x[span.begin + i] - mean_[i]) * scale_[i] + bias_[i];
  };
  if (norm_.shortcut) {
    const float* shortcut = norm_.shortcut.as<float>() + span.begin;
    f_.fetch_after(shortcut);
    for_each_element(span.size(), [&](int64_t i) { z[i] = normalized(i) + shortcut[i]; });
  } else {
    for_each_element(span.size(), [&](int64_t i) { z[i] = normalized(i); });
  }
}

void ActivationStage::normalize(const float* x, Range elements, float* y) {
  for_each_piece(elements, mean_.size(), [&](Range span) {
    load_z(x, span);
    f_.fetch_after(y + span.begin);
    f_.run(span.size(), y + span.begin);
  });
}

std::vector<Eigen::ArrayXd> ActivationStage::differentiate(const float* x, const float* dy,
                                                           Range elements, float* dz) {
  const int64_t parameters = std::ssize(norm_.parameters);
  std::vector<ChannelSums> sums(2 + parameters, ChannelSums(norm_.mean.numel()));
  for_each_piece(elements, mean_.size(), [&](Range span) {
    const int64_t n = span.size();
    load_z(x, span);
    f_.fetch_after(dy + span.begin);
    f_.read_input(1 + parameters, dy + span.begin, n);
    f_.run(n, dz + span.begin);

    const float* gradient = f_.output(0);
    float* dweight = sums[0].for_next_span();
    float* dbias = sums[1].for_next_span();
    for_each_element(n, [&](int64_t i) {
      dweight[i] += gradient[i] * (x[span.begin + i] - mean_[i]);
      dbias[i] += gradient[i];
    });
    for (int64_t k = 0; k < parameters; ++k) {
      const float* terms = f_.output(1 + k);
      float* dparameter = sums[2 + k].for_next_span();
      for_each_element(n, [&](int64_t i) { dparameter[i] += terms[i]; });
    }
  });

  std::vector<Eigen::ArrayXd> totals;
  totals.reserve(sums.size());
  for (ChannelSums& sum : sums) totals.push_back(sum.take());
  totals[0] /= deviations(norm_);
  return totals;
}

InputGradientStage::InputGradientStage(const View& x, const Norm& norm,
                                       const NormGradients& gradients)
    : x_(x.as<float>()), dz_(gradients.z.as<float>()), mean_(as_span(doubles(norm.mean))) {
  const Eigen::ArrayXd scale = doubles(norm.weight) / deviations(norm);
  const int64_t count = x.numel() / x.shape.back();
  const double per_value = norm.batch_statistics ? 1 / static_cast<double>(count) : 0;
  scale_ = as_span(scale);
  offset_ = as_span(scale * doubles(gradients.bias) * per_value);
  slope_ = as_span(scale * doubles(gradients.weight) / deviations(norm) * per_value);
}

void InputGradientStage::compute(Range elements, float* to) const {
  for_each_piece(elements, mean_.size(), [&](Range span) {
    const float* x = x_ + span.begin;
    const float* dz = dz_ + span.begin;
    float* dx = to + (span.begin - elements.begin);
    for_each_element(span.size(), [&](int64_t i) {
      dx[i] = scale_[i] * dz[i] - offset_[i] - slope_[i] * (x[i] - mean_[i]);
    });
  });
}

void CpuBackend::moments(const View& x, const Moments& moments) {
  if (x.dtype != DType::float32) return ReferenceBackend::moments(x, moments);
  const Split split = by_pixels(x);
  std::vector<MomentsStage> parts(split.parts(), MomentsStage(x.shape.back()));
  split.run([&](int part, Range pixels) {
    MomentsStage stage(x.shape.back());
    stage.add(x.as<float>(), elements_of(x, pixels));
    parts[part] = std::move(stage);
  });
  MomentsStage::store(parts, moments);
}

void CpuBackend::normalize(const View& x, const Norm& norm, const View& y) {
  if (x.dtype != DType::float32) return ReferenceBackend::normalize(x, norm, y);
  by_pixels(x).run([&](int, Range pixels) {
    ActivationStage stage(norm, norm.activation->value);
    stage.normalize(x.as<float>(), elements_of(x, pixels), y.as<float>());
  });
}

void CpuBackend::normalize_gradient_sums(const View& x, const Norm& norm, const View& dy,
                                         const NormGradients& gradients) {
  if (x.dtype != DType::float32) {
    return ReferenceBackend::normalize_gradient_sums(x, norm, dy, gradients);
  }
  const Split split = by_pixels(x);
  std::vector<std::vector<Eigen::ArrayXd>> parts(split.parts());
  split.run([&](int part, Range pixels) {
    ActivationStage stage(norm, norm.activation->gradients);
    parts[part] = stage.differentiate(x.as<float>(), dy.as<float>(), elements_of(x, pixels),
                                      gradients.z.as<float>());
  });

  Views results = {gradients.weight, gradients.bias};
  results.insert(results.end(), gradients.parameters.begin(), gradients.parameters.end());
  for (size_t k = 0; k < results.size(); ++k) {
    Eigen::ArrayXd& total = parts[0][k];
    for (size_t part = 1; part < parts.size(); ++part) total += parts[part][k];
    if (results[k].numel() == 1) {
      *results[k].as<float>() = static_cast<float>(total.sum());
    } else {
      std::ranges::copy(total, results[k].as<float>());
    }
  }
}

void CpuBackend::normalize_gradient(const View& x, const Norm& norm, const NormGradients& gradients,
                                    const View& dx) {
  if (x.dtype != DType::float32)
    return ReferenceBackend::normalize_gradient(x, norm, gradients, dx);
  const InputGradientStage stage(x, norm, gradients);
  by_pixels(x).run([&](int, Range pixels) {
    const Range elements = elements_of(x, pixels);
    stage.compute(elements, dx.as<float>() + elements.begin);
  });
}

}  // namespace wick::kernels
