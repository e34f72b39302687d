#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/shape.hpp>
#include <wick/core/support/text.hpp>
#include <wick/layers/module.hpp>

// What the tools in this folder share with each other, and with the commands that print JSON.

namespace wick::inspect {

// Calls read(elements) with a span of x's own element type, from any device.
template <class Read>
auto with_elements(const Tensor& x, const Read& read) {
  const Unobserved unobserved;
  const Tensor host = x.detach().to(Device::cpu());
  return with_type(x.dtype(), [&]<class T>() { return read(host.data<T>()); });
}

// The figures behind wick::summary.
struct Summary {
  // Operations that follow each other in one layer, with one output shape.
  struct Row {
    std::string layer;
    std::string operations;
    Shape shape;
    int64_t parameters = 0;  // that no earlier row has used
    int64_t flops = 0;
  };

  Summary(Module& model, const Tensor& input);
  std::string table() const;

  std::vector<Row> rows;
  int64_t parameters = 0;  // used or not
  int64_t flops = 0;
};

// A smooth activation's slope is never exactly zero. This is half of leaky ReLU's.
inline constexpr double saturated_slope = 0.005;

// Shares of an activation's input, from 0 to 1.
struct Saturation {
  explicit Saturation(const Tensor& slopes);  // (…, channels)

  double flat = 0;  // elements at which the slope is smaller than saturated_slope
  double dead = 0;  // channels in which every element is flat
};

// The figures behind wick::trace: a row for each pass of each operation, in the order they ran.
struct Trace {
  struct Row {
    bool is_backward = false;
    std::string layer;
    std::string operation;
    Shape shape;                           // of the output
    double norm = 0;                       // of the output, or of the gradient that arrives at it
    std::optional<double> leaf_norm = {};  // of the gradients that go to parameters
    std::optional<Saturation> saturation = {};
    double seconds = 0;
  };

  explicit Trace(const std::function<void()>& step);
  std::string table() const;

  std::vector<Row> rows;
};

}  // namespace wick::inspect
