#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <wick/data/folder.hpp>

namespace wick::data {

using Indices = std::vector<int64_t>;

// Which picture of a folder is in which class and split. A run keeps this, so that it gets the same
// pictures again, however wick comes to guess at layouts or to tell copies.
struct Manifest {
  struct Picture {
    std::filesystem::path path;  // from the folder down
    int64_t label;

    bool operator==(const Picture&) const = default;
    std::strong_ordering operator<=>(
        const Picture& other) const {  // an older libc++ has none for paths
      return path != other.path ? path.compare(other.path) <=> 0 : label <=> other.label;
    }
  };

  std::vector<std::string> classes;
  std::optional<uint64_t> split_seed;  // if wick drew the test pictures
  std::string tables;                  // a checksum of the files that may hold labels
  std::vector<Picture> pictures;       // in order of path
  Indices train, test;                 // of `pictures`, in the order in which they are served
  Paths unlabelled;

  // CSV. Four rows of facts come before the heading "path,label,split".
  std::string text() const;
};

// Spreads each class evenly through `chosen`, so that its first N are a fair sample.
Indices interleave(const Indices& chosen, const Manifest& manifest);

// Moves a fifth of each class from training to testing, given a random key for each picture.
// Pictures with the same key count as one and stay together, even across classes.
void draw_test_split(Manifest& manifest, const std::vector<uint64_t>& keys);

// Nothing, unless `text` is a whole manifest of this version.
std::optional<Manifest> parse_manifest(const std::string& text);

}  // namespace wick::data
