#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace wick {

// 64 bits that tell contents apart, the same in every version of wick. It is no defence against
// someone who wants two to match.
class Checksum {
 public:
  Checksum& add(std::span<const std::byte> bytes);
  Checksum& add(const std::string& text) { return add(std::as_bytes(std::span(text))); }
  uint64_t value() const { return state_; }
  std::string hex() const;

 private:
  uint64_t state_ = 0;
};

}  // namespace wick
