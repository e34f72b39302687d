#pragma once

#include <cstdint>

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

// These turn a dtype, known at run time, into the T of a lambda: [&]<class T>() { … }
template <class Body>
void with_floating_type(DType dtype, const Body& body) {
  if (dtype == DType::float32) {
    body.template operator()<float>();
  } else {
    body.template operator()<double>();
  }
}

template <class Body>
void with_type(DType dtype, const Body& body) {
  if (dtype == DType::int64) {
    body.template operator()<int64_t>();
  } else if (dtype == DType::uint8) {
    body.template operator()<uint8_t>();
  } else {
    with_floating_type(dtype, body);
  }
}

}  // namespace wick::kernels
