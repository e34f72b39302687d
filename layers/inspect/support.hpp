#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <wick/core/observer.hpp>
#include <wick/core/require.hpp>

// What the tools in this folder share.

namespace wick::inspect {

// Calls read(elements) with a span of x's own element type, from any device.
template <class Read>
auto with_elements(const Tensor& x, const Read& read) {
  const Unobserved unobserved;
  const Tensor host = x.detach().to(Device::cpu());
  if (x.dtype() == DType::float32) return read(host.data<float>());
  if (x.dtype() == DType::float64) return read(host.data<double>());
  if (x.dtype() == DType::int64) return read(host.data<int64_t>());
  return read(host.data<uint8_t>());
}

// Names are the user's. A control character in one becomes a space.
inline std::string one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text;
}

using TableRow = std::vector<std::string>;

// The first `text_columns` line up on the left, and the numbers after them on the right.
std::string format_table(const std::vector<TableRow>& rows, size_t text_columns);

}  // namespace wick::inspect
