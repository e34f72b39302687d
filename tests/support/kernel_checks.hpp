#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <wick/core/formula.hpp>
#include <wick/core/indexing.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/random.hpp>

// Checks of any backend's kernels against the reference in float64. A scenario is run on both with
// the same random inputs, and every array that it made is compared afterwards.

namespace wick::test {

using kernels::View;

// One run of a scenario. It reaches the backend's memory only through upload and download.
class Trial {
 public:
  Trial(kernels::Backend& tested, DType dtype) : backend(tested), dtype_(dtype) {}

  View array(const Shape& shape, DType dtype, const std::function<double()>& next) {
    const View view = arrays_.emplace_back(backend, dtype, shape).view();
    const auto upload = [&]<class T>(std::vector<T> values) {
      for (T& value : values) value = static_cast<T>(next());
      backend.upload(values.data(), view);
    };
    if (dtype == DType::float32) upload(std::vector<float>(view.numel()));
    if (dtype == DType::float64) upload(std::vector<double>(view.numel()));
    if (dtype == DType::int64) upload(std::vector<int64_t>(view.numel()));
    if (dtype == DType::uint8) upload(std::vector<uint8_t>(view.numel()));
    return view;
  }
  View uniform(const Shape& shape, double low = -1, double high = 1) {
    return array(shape, dtype_,
                 [&] { return static_cast<float>(low + (high - low) * random_.uniform()); });
  }
  View below(const Shape& shape, int64_t count, DType dtype = DType::int64) {
    return array(shape, dtype, [&] { return static_cast<double>(random_.below(count)); });
  }
  // Full of NaN, so that an element that the kernel leaves out shows.
  View result(const Shape& shape) {
    return array(shape, dtype_, [] { return NAN; });
  }

  std::vector<std::vector<double>> contents() const {
    std::vector<std::vector<double>> all;
    for (const kernels::Temporary& array : arrays_) {
      const View& view = array.view();
      const auto download = [&]<class T>(std::vector<T> values) {
        backend.download(view, values.data());
        all.emplace_back(values.begin(), values.end());
      };
      if (view.dtype == DType::float32) download(std::vector<float>(view.numel()));
      if (view.dtype == DType::float64) download(std::vector<double>(view.numel()));
      if (view.dtype == DType::int64) download(std::vector<int64_t>(view.numel()));
      if (view.dtype == DType::uint8) download(std::vector<uint8_t>(view.numel()));
    }
    return all;
  }

  kernels::Backend& backend;

 private:
  DType dtype_;
  Random random_{7};
  std::deque<kernels::Temporary> arrays_;
};

struct ConvolutionCase {
  Shape input;   // (N, H, W, I)
  Shape weight;  // (O, I, R, S)
  kernels::Sliding sliding = {1, 1};

  Shape output() const {
    const auto slid = [&](int axis) {
      return (input[axis] + 2 * sliding.padding - weight[axis + 1]) / sliding.stride + 1;
    };
    return {input[0], slid(1), slid(2), weight[0]};
  }
};

class KernelChecks {
 public:
  explicit KernelChecks(kernels::Backend& backend, DType dtype = DType::float32)
      : backend_(backend), dtype_(dtype), tolerance_(dtype == DType::float32 ? 1e-5 : 1e-12) {}

  void set_tolerance(double relative_error) { tolerance_ = relative_error; }

  // The largest ‖result − reference‖ / ‖reference‖ so far.
  double worst_error() const { return worst_error_; }

  void compare(const std::string& name, const std::function<void(Trial&)>& scenario) {
    kernels::ReferenceBackend reference;
    Trial expected(reference, DType::float64);
    Trial actual(backend_, dtype_);
    scenario(expected);
    scenario(actual);
    const auto wanted = expected.contents();
    const auto got = actual.contents();
    for (size_t k = 0; k < wanted.size(); ++k) {
      double error = 0;
      double norm = 0;
      for (size_t i = 0; i < wanted[k].size(); ++i) {
        error += (got[k][i] - wanted[k][i]) * (got[k][i] - wanted[k][i]);
        norm += wanted[k][i] * wanted[k][i];
      }
      const double relative = error == 0 ? 0 : std::sqrt(error / norm);
      worst_error_ = std::max(worst_error_, relative);
      CHECK_MESSAGE(relative <= tolerance_, fmt::format("{}: array {}", name, k));
    }
  }

  void convolution(const ConvolutionCase& sizes) {
    compare(describe("convolve", sizes), [&](Trial& t) {
      const kernels::Convolution conv = draw(t, sizes);
      t.backend.convolve(conv, t.result(sizes.output()));
      const View dy = t.uniform(sizes.output());
      t.backend.convolve_backward(conv, dy, {t.result(sizes.input), t.result(sizes.weight)});
      t.backend.convolve_backward(conv, dy, {t.uniform(sizes.input), {}, true});
    });
  }

  // Each gradient without the other.
  void single_gradients(const ConvolutionCase& sizes) {
    compare(describe("one gradient", sizes), [&](Trial& t) {
      const kernels::Convolution conv = draw(t, sizes);
      const View dy = t.uniform(sizes.output());
      t.backend.convolve_backward(conv, dy, {t.result(sizes.input), {}});
      t.backend.convolve_backward(conv, dy, {{}, t.result(sizes.weight)});
    });
  }

  // `activation` should be smooth, or rounding may put an element on the other side of a kink.
  void norm(const Shape& shape, const Formula& activation, bool shortcut, bool batch_statistics) {
    compare(fmt::format("norm {} {}", fmt::join(shape, "×"), activation.text()), [&](Trial& t) {
      const View x = t.uniform(shape, -1, 3);
      const kernels::Moments moments = new_moments(t, shape.back());
      t.backend.moments(x, moments);
      kernels::Norm norm = draw(t, shape, moments, activation, shortcut);
      norm.batch_statistics = batch_statistics;
      t.backend.normalize(x, norm, t.result(shape));
      t.backend.normalize_gradient(x, norm, gradient_sums(t, x, norm), t.result(shape));
    });
  }

  void fused(const ConvolutionCase& sizes, const Formula& activation, bool shortcut) {
    compare(describe("fused " + activation.text(), sizes), [&](Trial& t) {
      const kernels::Convolution conv = draw(t, sizes);
      const View x = t.result(sizes.output());
      const kernels::Moments moments = new_moments(t, x.shape.back());
      t.backend.convolve_and_moments(conv, x, moments);
      const kernels::Norm norm = draw(t, x.shape, moments, activation, shortcut);
      t.backend.convolve_and_normalize(conv, norm, t.result(x.shape));
      const kernels::NormGradients sums = gradient_sums(t, x, norm);
      t.backend.normalize_and_convolve_backward(conv, x, norm, sums,
                                                {t.result(sizes.input), t.result(sizes.weight)});
      t.backend.normalize_and_convolve_backward(conv, x, norm, sums,
                                                {t.uniform(sizes.input), {}, true});
    });
  }

  // `a` and `b` broadcast to `shape`.
  void map(const std::string& expression, const Shape& a, const Shape& b, const Shape& shape) {
    const auto f = formula::compile(expression, {"a", "b"});
    compare(fmt::format("{} on {}", expression, fmt::join(shape, "×")), [&](Trial& t) {
      const kernels::Views inputs = {t.uniform(a, -3, 3), t.uniform(b, 0.5, 2), t.uniform(shape)};
      t.backend.map(f->value, {inputs[0], inputs[1]}, {t.result(shape)});
      t.backend.map(f->gradients, inputs, {t.result(shape), t.result(shape)});
    });
  }

  void copy(const Shape& shape) {
    compare(fmt::format("copy {}", fmt::join(shape, "×")), [&](Trial& t) {
      const Shape strides = strides_of(shape);
      const Shape reversed(shape.rbegin(), shape.rend());
      const Shape of_reversed = strides_of(reversed);
      const Shape transposing(of_reversed.rbegin(), of_reversed.rend());
      const View x = t.uniform({numel(shape) + 3});
      const View padded = t.result({numel(shape) + 5});
      t.backend.fill(0.5, padded);
      t.backend.copy(shape, {x, strides, 3}, {padded, strides, 2});
      t.backend.copy(shape, {x, strides, 1}, {t.result(reversed), transposing});
      t.backend.copy(shape, {x, Shape(shape.size(), 0)}, {t.result(shape), strides});
      t.backend.copy(shape, {t.below(shape, 256, DType::uint8), strides},
                     {t.result(shape), strides});
    });
  }

  // The kernels on matrices, with sizes made of m, k and n.
  void matrices(int64_t m, int64_t k, int64_t n) {
    compare(fmt::format("matrices {} {} {}", m, k, n), [&](Trial& t) {
      for (const bool ta : {false, true}) {
        for (const bool tb : {false, true}) {
          const View a = t.uniform(ta ? Shape{k, m} : Shape{m, k}, -0.5, 1);
          const View b = t.uniform(tb ? Shape{n, k} : Shape{k, n}, -0.5, 1);
          t.backend.matmul(a, ta, b, tb, t.result({m, n}));
        }
      }
      const View terms = t.uniform({m, k, n}, -0.5, 1);
      t.backend.sum(terms, t.result({m, n}));
      const View x = t.uniform({m, n}, -5, 5);
      const View labels = t.below({m}, n);
      t.backend.log_softmax(x, t.result({m, n}));
      t.backend.softmax(x, t.result({m, n}));
      t.backend.argmax(x, t.below({m}, 1));
      const View loss = t.result({});
      t.backend.cross_entropy(x, labels, loss, t.result({m, n}));
      const View rows = t.below({k}, m);
      const View gathered = t.result({k, n});
      t.backend.gather_rows(x, rows, gathered);
      t.backend.scatter_rows(gathered, rows, t.result({m, n}));
    });
  }

  // The kernels on stacks of b matrices, and those along rows of n ≥ 3.
  void stacks(int64_t b, int64_t m, int64_t k, int64_t n) {
    compare(fmt::format("stacks {} {} {} {}", b, m, k, n), [&](Trial& t) {
      for (const bool ta : {false, true}) {
        for (const bool tb : {false, true}) {
          const View left = t.uniform(ta ? Shape{b, k, m} : Shape{b, m, k}, -0.5, 1);
          const View right = t.uniform(tb ? Shape{b, n, k} : Shape{b, k, n}, -0.5, 1);
          t.backend.matmul(left, ta, right, tb, t.result({b, m, n}));
        }
      }
      const View indices = t.below({b, k, n}, m);
      const View gathered = t.result({b, k, n});
      t.backend.gather(t.uniform({b, m, n}, 0, 1), indices, gathered);
      t.backend.scatter(gathered, indices, t.result({b, m, n}));

      const View x = t.uniform({b * m, n}, 1, 5);
      const View dy = t.uniform(x.shape);
      const View weight = t.uniform({n});
      const View bias = t.uniform({n});
      for (const kernels::RowNorm norm : {kernels::RowNorm{0.01, true}, {0.01, false}}) {
        const View y = t.result(x.shape);
        const View scale = t.result({b * m});
        t.backend.standardize(x, norm, y, scale);
        t.backend.standardize_backward(y, norm, scale, dy, t.result(x.shape));
        t.backend.layer_norm(x, norm, weight, bias, t.result(x.shape));
        t.backend.layer_norm_backward(x, norm, weight, dy, t.result(x.shape), t.result({n}),
                                      t.result({n}));
      }
      const View heads = t.uniform({b, m, 3, 2 * k});
      t.backend.rotate(heads, {.first_position = n, .heads = 2}, t.result(heads.shape));
      t.backend.rotate(heads, {.heads = 3, .direction = -1}, t.result(heads.shape));
      const View features = t.uniform({m, k});
      const View layer = t.uniform({n, k});
      t.backend.linear(features, layer, bias, t.result({m, n}), nullptr);
      t.backend.linear(features, layer, {}, t.result({m, n}), nullptr);
      const View draw = t.below({}, 1000);
      t.backend.dropout(x, 0.3, ~uint64_t{5}, draw, t.result(x.shape));
      t.backend.sum({x.data, x.dtype, {b * m, n, 1}}, t.result({b * m, 1}));
      t.backend.count_up(t.below({n}, 1));
    });
  }

  void pooling(const Shape& input, const kernels::Pooling& pooling) {
    const int64_t size = pooling.size;
    const Shape output =
        ConvolutionCase{input, {input[3], 1, size, size}, pooling.sliding}.output();
    compare(fmt::format("pool {}", fmt::join(input, "×")), [&](Trial& t) {
      const View x = t.uniform(input);
      t.backend.pool(pooling, x, t.result(output));
      const View dy = t.uniform(output);
      t.backend.pool_backward(pooling, x, dy, t.result(input));
    });
  }

  void optimizers(const std::vector<int64_t>& sizes) {
    compare("optimizers", [&](Trial& t) {
      std::vector<kernels::Update> updates;
      updates.reserve(sizes.size());
      for (const int64_t n : sizes) {
        updates.push_back({t.uniform({n}), t.uniform({n}), t.uniform({n}), t.uniform({n}, 0.1, 1),
                           t.below({}, 5), updates.size() % 2 == 0 ? 0.125 : 0});
      }
      const View rate = t.array({}, DType::float64, [] { return 0.05; });
      for (int step = 0; step < 2; ++step) {
        t.backend.sgd(updates, rate, {0.9, step == 1});
        t.backend.adam(updates, rate, {0.9, 0.999, 1e-8, step == 1});
      }
    });
  }

  // Two batches in a row, from `images`: (count, H, W, C).
  void batches(const Shape& images, int64_t batch_size, const kernels::Sampling& sampling,
               bool has_aspects = false) {
    compare(fmt::format("batches of {}", fmt::join(images, "×")), [&](Trial& t) {
      const kernels::BatchSource source = {
          t.below(images, 256, DType::uint8),
          t.below({images[0]}, 10),
          t.uniform({images[3]}, 0, 1),
          t.uniform({images[3]}, 0.2, 0.3),
          t.below({}, 100),
          sampling,
          has_aspects ? t.array({images[0]}, DType::float32,
                                [i = 0]() mutable { return 0.5 + 0.25 * (i++ % 6); })
                      : View()};
      for (int batch = 0; batch < 2; ++batch) {
        const View drawn = t.result({batch_size, images[1], images[2], images[3]});
        t.backend.draw_batch(source, drawn, t.below({batch_size}, 1));
      }
    });
  }

  // Every kernel, on small and odd sizes.
  void everything() {
    const Formula learned("x*sigmoid(a*x) + b*x where a=1 per channel, b=0.5");
    for (const ConvolutionCase& sizes :
         {ConvolutionCase{{2, 5, 7, 3}, {4, 3, 3, 3}},
          ConvolutionCase{{1, 6, 5, 2}, {3, 2, 3, 2}, {2, 1}},
          ConvolutionCase{{2, 4, 5, 6}, {9, 2, 3, 3}},  // three groups
          ConvolutionCase{{2, 6, 5, 5}, {5, 1, 3, 3}, {2, 1}}}) {
      convolution(sizes);
      single_gradients(sizes);
      fused(sizes, learned, sizes.input[0] == 1);
    }
    norm({3, 5, 7}, learned, true, true);
    norm({40, 16}, Formula("silu"), false, false);
    map("a*tanh(b) + sigmoid(a)", {3, 1, 5}, {7, 1}, {3, 7, 5});
    map("max(a, b) / b", {301}, {}, {301});
    copy({3, 4, 5});
    matrices(5, 7, 3);
    stacks(2, 7, 4, 19);
    pooling({2, 5, 6, 3}, {kernels::Pooling::Kind::max, 3, {2, 1}});
    pooling({2, 5, 6, 3}, {kernels::Pooling::Kind::average, 2, {1, 1}});
    optimizers({1, 7, 300});
    batches({11, 5, 6, 3}, 4, {.seed = 3, .shuffle = true, .crop_padding = 2, .mirror = true});
    batches({5, 5, 6, 3}, 4, {.shuffle = true, .crop_padding = 2, .mirror = true, .mild = true});
    batches({11, 5, 6, 3}, 4, {.mirror = true, .resized_crop = true, .cutout = 2}, true);
  }

 private:
  static std::string describe(const std::string& what, const ConvolutionCase& sizes) {
    return fmt::format("{} {} with {}, stride {}, padding {}", what, fmt::join(sizes.input, "×"),
                       fmt::join(sizes.weight, "×"), sizes.sliding.stride, sizes.sliding.padding);
  }

  // Inputs are mostly positive, as they are after an activation.
  static kernels::Convolution draw(Trial& t, const ConvolutionCase& sizes) {
    return {t.uniform(sizes.input, -0.5, 1), t.uniform(sizes.weight), sizes.sliding};
  }

  static kernels::Moments new_moments(Trial& t, int64_t channels) {
    return {t.result({channels}),        t.result({channels}), t.uniform({channels}),
            t.uniform({channels}, 1, 2), t.below({}, 9),       0.1};
  }

  static kernels::Norm draw(Trial& t, const Shape& shape, const kernels::Moments& moments,
                            const Formula& activation, bool shortcut) {
    const Shape channels = {shape.back()};
    kernels::Norm norm = {moments.mean,
                          moments.variance,
                          t.uniform(channels, 0.5, 1.5),
                          t.uniform(channels),
                          1e-5,
                          shortcut ? t.uniform(shape) : View{},
                          activation.function().get(),
                          {},
                          true};
    for (const Formula::Parameter& parameter : activation.parameters()) {
      norm.parameters.push_back(t.uniform(parameter.per_channel ? channels : Shape{1}, 0.5, 1.5));
    }
    return norm;
  }

  // dz replaces dy, as it does in training.
  static kernels::NormGradients gradient_sums(Trial& t, const View& x, const kernels::Norm& norm) {
    kernels::NormGradients sums = {
        t.uniform(x.shape), t.result(norm.mean.shape), t.result(norm.mean.shape), {}};
    for (const View& parameter : norm.parameters)
      sums.parameters.push_back(t.result(parameter.shape));
    t.backend.normalize_gradient_sums(x, norm, sums.z, sums);
    return sums;
  }

  kernels::Backend& backend_;
  DType dtype_;
  double tolerance_;
  double worst_error_ = 0;
};

}  // namespace wick::test
