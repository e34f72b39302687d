#include <wick/core/dtype.hpp>

namespace wick {

std::string_view to_string(DType dtype) {
  switch (dtype) {
    case DType::float32:
      return "float32";
    case DType::float64:
      return "float64";
    case DType::int64:
      return "int64";
    case DType::uint8:
      return "uint8";
  }
  return "unknown";
}

int64_t element_size(DType dtype) {
  if (dtype == DType::uint8) return 1;
  return dtype == DType::float32 ? 4 : 8;
}

}  // namespace wick
