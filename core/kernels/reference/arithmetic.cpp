#include <algorithm>
#include <cmath>

#include <wick/core/indexing.hpp>
#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>
#include <wick/core/require.hpp>

namespace wick::kernels {
namespace {

// log softmax(x)ₖ = (xₖ − m) − log Σⱼ exp(xⱼ − m), where m is the largest, so that no exp
// overflows. Subtracting m first also keeps the small logarithm from vanishing beside large logits.
template <class T>
std::vector<double> log_softmax_of_row(const View& x, int64_t row) {
  const T* first = x.as<T>() + row * x.shape[1];
  std::vector<double> result(first, first + x.shape[1]);
  const double largest = std::ranges::max(result);
  double total = 0;
  for (const double value : result) total += std::exp(value - largest);
  for (double& value : result) value = (value - largest) - std::log(total);
  return result;
}

}  // namespace

void ReferenceBackend::map(const formula::Program& program, const Views& inputs,
                           const Views& outputs) {
  if (outputs[0].dtype == DType::int64) return map_integers(program, inputs, outputs[0]);
  const Shape& shape = outputs[0].shape;
  std::vector<Shape> strides;
  for (const View& input : inputs) strides.push_back(broadcast_strides(input.shape, shape));

  with_floating_type(outputs[0].dtype, [&]<class T>() {
    std::vector<T> registers(program.registers());
    int64_t element = 0;
    for_each_index(shape, [&](const Shape& index) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        registers[i] = inputs[i].as<T>()[offset_of(index, strides[i])];
      }
      program.run<T>(registers);
      for (size_t i = 0; i < outputs.size(); ++i) {
        outputs[i].as<T>()[element] = registers[program.outputs[i]];
      }
      ++element;
    });
  });
}

void ReferenceBackend::sum(const View& x, const View& y) {
  with_floating_type(x.dtype, [&]<class T>() {
    const Array<T> terms(x);
    const Array<T> sums(y);
    for (int64_t a = 0; a < x.shape[0]; ++a) {
      for (int64_t b = 0; b < x.shape[2]; ++b) {
        double total = 0;
        for (int64_t n = 0; n < x.shape[1]; ++n) total += terms(a, n, b);
        sums(a, b) = static_cast<T>(total);
      }
    }
  });
}

// y[i, j] = Σₖ a[i, k] b[k, j]
void ReferenceBackend::matmul(const View& a, bool transpose_a, const View& b, bool transpose_b,
                              const View& y) {
  if (y.shape.size() == 3) {
    for (int64_t i = 0; i < y.shape[0]; ++i) {
      ReferenceBackend::matmul(a[i], transpose_a, b[i], transpose_b, y[i]);
    }
    return;
  }
  const int64_t inner = a.shape[transpose_a ? 0 : 1];
  with_floating_type(y.dtype, [&]<class T>() {
    const Array<T> left(a);
    const Array<T> right(b);
    const Array<T> product(y);
    for (int64_t i = 0; i < y.shape[0]; ++i) {
      for (int64_t j = 0; j < y.shape[1]; ++j) {
        double total = 0;
        for (int64_t k = 0; k < inner; ++k) {
          const double factor = transpose_a ? left(k, i) : left(i, k);
          total += factor * (transpose_b ? right(j, k) : right(k, j));
        }
        product(i, j) = static_cast<T>(total);
      }
    }
  });
}

void ReferenceBackend::log_softmax(const View& x, const View& y) {
  with_floating_type(x.dtype, [&]<class T>() {
    for (int64_t n = 0; n < x.shape[0]; ++n) {
      std::ranges::copy(log_softmax_of_row<T>(x, n), &Array<T>{y}(n, 0));
    }
  });
}

// dlogits[n, k] = (softmax(logits)[n, k] − [k = labels[n]]) / N
void ReferenceBackend::cross_entropy(const View& logits, const View& labels, const View& loss,
                                     const View& dlogits) {
  const int64_t classes = logits.shape[1];
  const auto count = static_cast<double>(logits.shape[0]);
  with_floating_type(logits.dtype, [&]<class T>() {
    const Array<T> gradient(dlogits);
    double total = 0;
    for (int64_t n = 0; n < logits.shape[0]; ++n) {
      const int64_t label = labels.as<int64_t>()[n];
      require(label >= 0 && label < classes,
              "cross_entropy: label {} at index {} is outside the classes 0 to {}", label, n,
              classes - 1);
      const std::vector<double> log_p = log_softmax_of_row<T>(logits, n);
      total -= log_p[label];
      for (int64_t k = 0; k < classes; ++k) {
        gradient(n, k) = static_cast<T>((std::exp(log_p[k]) - (k == label ? 1 : 0)) / count);
      }
    }
    *loss.as<T>() = static_cast<T>(total / count);
  });
}

}  // namespace wick::kernels
