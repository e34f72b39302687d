#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <type_traits>

namespace wick {

// Arithmetic and gradients are for the two floating types. int64 holds labels, indices and
// counters, and uint8 holds pixels.
enum class DType { float32, float64, int64, uint8 };

// Turns a dtype, known at run time, into the T of a lambda: [&]<class T>() { … }
template <class Body>
constexpr auto with_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::float32:
      return body.template operator()<float>();
    case DType::float64:
      return body.template operator()<double>();
    case DType::int64:
      return body.template operator()<int64_t>();
    case DType::uint8:
      return body.template operator()<uint8_t>();
  }
  throw std::logic_error("there is no such dtype");
}

// The same where the caller has seen to it that the dtype is floating.
template <class Body>
auto with_floating_type(DType dtype, const Body& body) {
  return with_type(dtype, [&]<class T>() -> decltype(body.template operator()<float>()) {
    if constexpr (std::is_floating_point_v<T>) return body.template operator()<T>();
    throw std::logic_error("a kernel for floating types was given integers");
  });
}

constexpr std::string_view to_string(DType dtype) {
  return std::array{"float32", "float64", "int64", "uint8"}.at(static_cast<size_t>(dtype));
}

constexpr int64_t element_size(DType dtype) {
  return with_type(dtype, []<class T>() { return sizeof(T); });
}

constexpr bool is_floating(DType dtype) {
  return with_type(dtype, []<class T>() { return std::is_floating_point_v<T>; });
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::float64;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return DType::int64;
  } else {
    static_assert(std::is_same_v<T, uint8_t>, "tensors hold float, double, int64_t or uint8_t");
    return DType::uint8;
  }
}

}  // namespace wick
