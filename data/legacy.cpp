// How releases 0.1.0 and 0.2.0 read data. Their runs keep no manifest, and know their data by a
// checksum of its pixels, so nothing here may ever change.

#include <algorithm>
#include <cmath>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/conventions.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

// The first of these names that belongs to a folder of folders, or null.
const Folder* folder_named(const Folder& parent, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const Folder& folder : parent.folders) {
      if (lower_case(folder.name()) == name && !folder.folders.empty()) return &folder;
    }
  }
  return nullptr;
}

Layout find_layout_by_names(const FileTree& /*tree*/, const Folder& root,
                            const fs::path& /*table*/) {
  const Folder& top = unwrap(root);
  const Folder* train = folder_named(top, {"train", "training"});
  const Folder* test = folder_named(top, {"test", "testing", "val", "valid", "validation"});
  const Folder& without_train = test ? *test : top;
  const Folder& classes = train ? *train : without_train;
  require(!classes.folders.empty(), "{} holds no folders of pictures", classes.path.string());
  Layout layout;
  layout.train_source = classes.path;
  for (const Folder& folder : classes.folders) layout.train[folder.name()] = folder.all_pictures();
  for (const auto& [name, files] : layout.train) layout.classes.push_back(name);
  if (!train || !test) return layout;
  layout.test_source = test->path;
  for (const Folder& folder : test->folders) layout.test[folder.name()] = folder.all_pictures();
  return layout;
}

Layout find_layout_leniently(const FileTree& tree, const Folder& root, const fs::path& table) {
  return find_layout(tree, root, table, true);
}

// The edge pixels repeat beyond the edge. Stored runs need every rounding as it is.
Filter clamped_filter(ScaledAxis axis, bool /*bicubic*/) {
  const int64_t side = axis.pixels;
  const int64_t size = axis.size;
  const auto triangle = [](float distance) { return std::max(1 - std::abs(distance), 0.0F); };
  const auto centre_of = [](int64_t pixel) { return static_cast<float>(pixel) + 0.5F; };
  const float scale = static_cast<float>(size) / static_cast<float>(side);
  const auto first_from = [](float x) { return static_cast<int64_t>(std::floor(x + 0.5)); };
  const auto last_to = [](float x) { return static_cast<int64_t>(std::floor(x - 0.5)); };
  const auto inside = [&](int64_t j) { return std::clamp<int64_t>(j, 0, side - 1); };
  Filter filter(size);
  if (size > side) {
    for (int64_t i = 0; i < size; ++i) {
      const float at = centre_of(i);
      for (int64_t j = first_from((at - scale) / scale); j <= last_to((at + scale) / scale); ++j) {
        filter[i].push_back({inside(j), triangle(at / scale - centre_of(j))});
      }
    }
  } else {
    const float reach = 1 / scale;
    const int64_t margin = static_cast<int64_t>(std::ceil(2 / scale)) / 2;
    for (int64_t j = -margin; j < side + margin; ++j) {
      const float at = centre_of(j);
      const int64_t last = std::min(last_to((at + reach) * scale), size - 1);
      for (int64_t i = std::max<int64_t>(first_from((at - reach) * scale), 0); i <= last; ++i) {
        filter[i].push_back({inside(j), triangle(centre_of(i) - at * scale) * scale});
      }
    }
  }
  return filter;
}

uint64_t split_key_by_path(uint64_t seed, uint64_t /*picture*/, const fs::path& path) {
  Random random(seed);
  for (const uint8_t byte : path.generic_string()) random = random.stream(byte);
  return random.bits();
}

}  // namespace

Conventions conventions_named(const std::string& name) {
  if (name.empty()) return {};
  if (name == "0.2.0") {
    return {.name = name,
            .find_layout = find_layout_leniently,
            .copies = Conventions::Copies::same_pixels,
            .judges_content = false};
  }
  require(name == "0.1.0", "this wick has no decoder '{:.40}', which a later one may have", name);
  return {.name = name,
          .find_layout = find_layout_by_names,
          .checks_files = false,
          .ground = 255,
          .filter = clamped_filter,
          .split_key = split_key_by_path,
          .copies = Conventions::Copies::none,
          .judges_content = false};
}

}  // namespace wick::data
