#include <utility>

#include <wick/core/device.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

namespace wick {

Device Device::parse(std::string_view text) {
  if (text == "cpu") return cpu();
  if (text == "cuda") return cuda();
  if (constexpr std::string_view prefix = "cuda:"; text.starts_with(prefix)) {
    const int64_t index = parse_integer(text.substr(prefix.size())).value_or(-1);
    if (std::in_range<int>(index) && index >= 0) return cuda(static_cast<int>(index));
  }
  fail("'{}' is not a device. Use cpu, cuda, or cuda:1 for the second GPU.", text);
}

std::string to_string(Device device) {
  return device.is_cpu() ? "cpu" : fmt::format("cuda:{}", device.index);
}

}  // namespace wick
