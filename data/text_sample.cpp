#include <array>

#include <fmt/format.h>

#include <wick/core/random.hpp>
#include <wick/data/text_sample.hpp>

namespace wick::data {
namespace {

constexpr size_t sample_size = 1024;

// Calls visit(hash) for each run whose hash is at most `limit`, which visit may lower.
template <class Visit>
void for_each_run(std::string_view text, const uint64_t& limit, const Visit& visit) {
  std::array<uint64_t, 256> of_byte{};
  Random random(0);
  for (uint64_t& bits : of_byte) bits = random.bits();
  uint64_t hash = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    hash = 2 * hash + of_byte[static_cast<uint8_t>(text[i])];  // a byte is gone after 64 doublings
    if (hash <= limit && i >= 63) visit(hash);
  }
}

uint64_t limit_of(const std::set<uint64_t>& hashes) {
  return hashes.size() < sample_size ? UINT64_MAX : *hashes.rbegin();
}

}  // namespace

void TextSample::add(std::string_view text) {
  uint64_t limit = limit_of(hashes);
  for_each_run(text, limit, [&](uint64_t hash) {
    hashes.insert(hash);
    if (hashes.size() > sample_size) hashes.erase(std::prev(hashes.end()));
    limit = limit_of(hashes);
  });
}

std::string TextSample::warning_for(std::string_view test) const {
  int64_t sampled = 0;
  int64_t shared = 0;
  for_each_run(test, limit_of(hashes), [&](uint64_t hash) {
    ++sampled;
    if (hashes.contains(hash)) ++shared;
  });
  if (shared < 3 || 10 * shared < sampled) return "";
  return fmt::format(
      "warning: about {}% of the test text is training text too, which lowers its loss.",
      100 * shared / sampled);
}

}  // namespace wick::data
