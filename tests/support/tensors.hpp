#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/tests/support/device.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/wick.hpp>

// Tensors on the device under test, and comparisons that say where they fail.

namespace wick::test {

using Values = std::vector<double>;

// Of float32, along one axis unless `shape` says otherwise.
inline Tensor tensor(const Values& values, const std::optional<Shape>& shape = {}) {
  return Tensor::from(values, shape).to(DType::float32).to(device);
}

// The same, requiring a gradient.
inline Tensor leaf(const Values& values, const std::optional<Shape>& shape = {}) {
  return tensor(values, shape).set_requires_grad();
}

inline Tensor indices(const std::vector<int64_t>& values, const std::optional<Shape>& shape = {}) {
  return Tensor::from(values, shape).to(device);
}

inline Tensor randn(const Shape& shape, DType dtype = DType::float32) {
  return Tensor::randn(shape, dtype, device);
}

// 0, 1, 2, … in memory order.
inline Tensor counting(const Shape& shape) {
  Values values(numel(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i);
  return tensor(values, shape);
}

inline Values values_of(const Tensor& x) { return x.to_vector<double>(); }

// Empty if every element is within tolerance·(1 + |expected|), where NaN matches only NaN.
inline std::string difference(const Tensor& x, const Values& expected, double tolerance = 1e-5) {
  const Values actual = values_of(x);
  if (actual.size() != expected.size()) return fmt::format("{} is not {}", actual, expected);
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    const bool same = std::isfinite(e) ? std::abs(a - e) <= tolerance * (1 + std::abs(e))
                                       : a == e || (std::isnan(a) && std::isnan(e));
    if (!same) return fmt::format("element {} is {}, not {}", i, a, e);
  }
  return "";
}

inline std::string difference(const Tensor& x, const Tensor& expected, double tolerance = 1e-5) {
  if (x.shape() == expected.shape()) return difference(x, values_of(expected), tolerance);
  return fmt::format("the shape is {}, not {}", x.shape(), expected.shape());
}

// A module's tensor by its name in the state_dict.
inline Tensor named(const NamedTensors& tensors, const std::string& name) {
  for (const NamedTensor& each : tensors) {
    if (each.name == name) return each.tensor;
  }
  throw Error("there is no tensor named " + name);
}

}  // namespace wick::test

// CHECK_CLOSE(tensor, {1, 2, 3}) or CHECK_CLOSE(tensor, other, 1e-3)
#define CHECK_CLOSE(...) CHECK(wick::test::difference(__VA_ARGS__) == std::string())
#define CHECK_SHAPE(x, ...) CHECK((x).shape() == wick::Shape __VA_ARGS__)
#define CHECK_GRADIENTS(...) CHECK(wick::gradcheck(__VA_ARGS__).message == std::string())
