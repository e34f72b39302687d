#include <algorithm>
#include <map>
#include <set>

#include <wick/data/split.hpp>

namespace wick::data {

Indices interleave(const Indices& chosen, const Manifest& manifest) {
  std::map<int64_t, Indices> by_class;
  for (const int64_t i : chosen) by_class[manifest.pictures[i].label].push_back(i);
  std::multimap<double, int64_t> by_position;
  for (const auto& [label, members] : by_class) {
    for (size_t k = 0; k < members.size(); ++k) {
      const double position = (static_cast<double>(k) + 0.5) / static_cast<double>(members.size());
      by_position.emplace(position, members[k]);
    }
  }
  Indices order;
  for (const auto& [position, i] : by_position) order.push_back(i);
  return order;
}

// The lowest keys go, so adding or removing a picture moves at most one other: a shuffle would turn
// many that a network has trained on into test images.
void draw_test_split(Manifest& manifest, const std::vector<uint64_t>& keys) {
  std::map<int64_t, std::multimap<uint64_t, int64_t>> by_class;
  for (const int64_t i : manifest.train) by_class[manifest.pictures[i].label].emplace(keys[i], i);
  manifest.train.clear();

  std::map<uint64_t, bool> is_drawn;
  for (const auto& [label, by_key] : by_class) {
    std::set<uint64_t> open;
    for (const auto& [key, i] : by_key) {
      if (!is_drawn.contains(key)) open.insert(key);
    }
    int64_t places = open.size() < 2 ? 0 : std::max<int64_t>((std::ssize(open) + 2) / 5, 1);
    for (const uint64_t key : open) is_drawn[key] = places-- > 0;
    for (const auto& [key, i] : by_key)
      (is_drawn[key] ? manifest.test : manifest.train).push_back(i);
  }
}

}  // namespace wick::data
