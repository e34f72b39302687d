#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

// Tells how much of one text another holds too. Each run of 64 bytes has a hash, and a sample keeps
// the smallest. So the same runs are sampled from every text, wherever they stand (Broder, 1997).

namespace wick::data {

struct TextSample {
  std::set<uint64_t> hashes;

  void add(std::string_view text);

  // Says so if the sampled text holds a tenth or more of `test`, and is otherwise empty.
  std::string warning_for(std::string_view test) const;
};

}  // namespace wick::data
