#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <wick/core/random.hpp>
#include <wick/data/layout.hpp>
#include <wick/data/scaling.hpp>

namespace wick::data {

// The choices that reading data makes. Only stored work makes any others than these.
struct Conventions {
  std::string name = {};  // empty for these

  Layout (*find_layout)(const FileTree&, const Folder&, const std::filesystem::path& table) =
      [](const FileTree& tree, const Folder& root, const std::filesystem::path& table) {
        return data::find_layout(tree, root, table);
      };
  // Whether known flaws of files are mended, such as EMNIST's turned images, or else refused.
  bool checks_files = true;
  std::optional<int> ground = {};  // behind clear pixels, unless each picture is to choose its own
  MakeFilter filter = pillow_filter;

  // The pictures with the lowest keys are drawn for testing. `path` leads from the class down.
  uint64_t (*split_key)(uint64_t seed, uint64_t picture, const std::filesystem::path& path) =
      [](uint64_t seed, uint64_t picture, const std::filesystem::path&) {
        return Random(seed).stream(picture).bits();
      };
  // Which pictures count as copies of each other, and so stay on one side of a split.
  enum class Copies { none, same_pixels, same_look };
  Copies copies = Copies::same_look;
  // Whether content, and not a name or a format, says which published data set this is, and how
  // its 16-bit values are read.
  bool judges_content = true;
};

// The conventions of this name, which stored work gives. Any other name is an Error.
Conventions conventions_named(const std::string& name);

}  // namespace wick::data
