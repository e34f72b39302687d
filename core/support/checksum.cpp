#include <cstring>

#include <fmt/format.h>

#include <wick/core/support/checksum.hpp>

namespace wick {

Checksum& Checksum::add(std::span<const std::byte> bytes) {
  const auto absorb = [&](uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
    state_ ^= state_ >> 32;
  };
  uint64_t word = 0;
  size_t at = 0;
  for (; at + sizeof word <= bytes.size(); at += sizeof word) {
    std::memcpy(&word, &bytes[at], sizeof word);
    absorb(word);
  }
  for (; at < bytes.size(); ++at) absorb(static_cast<uint64_t>(bytes[at]));
  absorb(bytes.size());
  return *this;
}

std::string Checksum::hex() const { return fmt::format("{:016x}", state_); }

}  // namespace wick
