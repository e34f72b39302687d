#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include <wick/core/kernels/arguments.hpp>

namespace wick::kernels {

// A view whose element type is known: x(n, h, w, c) by index, or x[i] in memory order.
template <class T>
class Array {
 public:
  explicit Array(const View& view) : data_(view.as<T>()), sizes_(view.shape.data()) {}

  T& operator[](int64_t offset) const { return data_[offset]; }

  template <class... Indices>
  T& operator()(Indices... indices) const {
    int64_t offset = 0;
    int axis = 0;
    ((offset = offset * sizes_[axis++] + indices), ...);
    return data_[offset];
  }

 private:
  T* data_;
  const int64_t* sizes_;
};

// C++ leaves it undefined to turn a float into an integer that cannot hold it. Here the result is
// the nearest that can, and 0 for NaN.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

}  // namespace wick::kernels
