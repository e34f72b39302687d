#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace wick {

// Arithmetic and gradients are for the two floating types. int64 holds labels, indices and
// counters, and uint8 holds pixels.
enum class DType { float32, float64, int64, uint8 };

std::string_view to_string(DType dtype);
int64_t element_size(DType dtype);

constexpr bool is_floating(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64;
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
