// Decodes the pictures of a layout, and splits them if they come without a test split.

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/data/layout.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/readers.hpp>
#include <wick/data/split.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

struct LabelledFiles {
  Paths files;
  std::vector<int64_t> labels;
};

LabelledFiles label_files(const Layout::Pictures& pictures,
                          const std::vector<std::string>& classes) {
  LabelledFiles labelled;
  for (int64_t label = 0; label < std::ssize(classes); ++label) {
    const auto found = pictures.find(classes[label]);
    if (found == pictures.end()) continue;
    labelled.files.insert(labelled.files.end(), found->second.begin(), found->second.end());
    labelled.labels.resize(labelled.files.size(), label);
  }
  return labelled;
}

LabelledFiles interleave_files(const LabelledFiles& sorted) {
  Indices all(sorted.files.size());
  std::iota(all.begin(), all.end(), 0);
  LabelledFiles mixed;
  for (const int64_t i : interleave(all, sorted.labels)) {
    mixed.files.push_back(sorted.files[i]);
    mixed.labels.push_back(sorted.labels[i]);
  }
  return mixed;
}

// A random number that depends only on the seed and on what the picture shows. Under rules 1 it
// depends on the picture's path from its class down instead.
uint64_t draw_lot(uint64_t fingerprint, const fs::path& name, const LoadOptions& options) {
  Random random(*options.split_seed);
  if (options.rules > 1) return random.stream(fingerprint).bits();
  for (const uint8_t byte : name.generic_string()) random = random.stream(byte);
  return random.bits();
}

// The test split stays as it was given, so that scores on it can be compared with other people's.
void remove_test_pictures(DecodedSplit& train, const DecodedSplit& test, const Layout& layout,
                          std::vector<std::string>& notes) {
  const std::unordered_set<uint64_t> held_out(test.fingerprints.begin(), test.fingerprints.end());
  Indices kept;
  for (int64_t i = 0; i < train.dataset.size(); ++i) {
    if (!held_out.contains(train.fingerprints[i])) kept.push_back(i);
  }
  const int64_t copies = train.dataset.size() - std::ssize(kept);
  if (copies == 0) return;
  require(!kept.empty(),
          "every training picture in {0} is also a test picture in {1}. Give {0} alone, and wick "
          "holds out a fifth of it",
          layout.train_source.string(), layout.test_source.string());
  train = select_pictures(train, kept);
  notes.push_back(fmt::format("Left out of training, as copies of test pictures: {}.", copies));
}

void require_no_failures(const std::vector<Decoded>& results) {
  constexpr size_t most_shown = 100;
  std::vector<std::string> failures;
  for (const Decoded& result : results) {
    if (!result.failure.empty()) failures.push_back(result.failure);
  }
  if (failures.empty()) return;
  if (failures.size() == 1) throw Error(failures[0]);
  const size_t count = failures.size();
  std::ranges::sort(failures);
  if (count > most_shown) {
    failures.resize(most_shown);
    failures.push_back(fmt::format("and {} more", count - most_shown));
  }
  fail("{} pictures cannot be read. Convert, replace or remove them:\n{}", count,
       fmt::format("{}", fmt::join(failures, "\n")));
}

std::optional<std::string> describe_scaling(const std::vector<Decoded>& results, int64_t size) {
  const auto fits = [&](const Decoded& d) {
    return d.original.width == size && d.original.height == size;
  };
  if (std::ranges::all_of(results, fits)) return std::nullopt;
  const auto [smallest, largest] = std::ranges::minmax(
      results, {}, [](const Decoded& d) { return d.original.width * d.original.height; });
  const std::string least = fmt::format("{}×{}", smallest.original.width, smallest.original.height);
  const std::string most = fmt::format("{}×{}", largest.original.width, largest.original.height);
  return fmt::format("The pictures measure {0}, and are scaled to {1}×{1}.",
                     least == most ? least : "from " + least + " to " + most, size);
}

std::string first_few(std::vector<std::string> names) {
  constexpr size_t most_shown = 5;
  if (const size_t count = names.size(); count > most_shown) {
    names.resize(most_shown);
    names.push_back(fmt::format("and {} more", count - most_shown));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

// Adds the files that are not `used`, or the folder's own name if none is. Returns whether any is.
bool list_unused(const Folder& folder, const std::unordered_set<std::string>& used,
                 std::vector<std::string>& unused) {
  const size_t before = unused.size();
  bool any = false;
  for (const Paths* files : {&folder.pictures, &folder.other_files}) {
    for (const fs::path& file : *files) {
      any = any || used.contains(file.string());
      if (!used.contains(file.string())) unused.push_back(file.string());
    }
  }
  for (const auto* folders : {&folder.folders, &folder.without_pictures}) {
    for (const Folder& inner : *folders) any = list_unused(inner, used, unused) || any;
  }
  if (!any) {
    unused.resize(before);
    unused.push_back(folder.path.string());
  }
  return any;
}

std::vector<std::string> describe_layout(const Folder& root, const Layout& layout,
                                         const LoadOptions& options) {
  std::string test = "those of " + layout.test_source.string();
  if (layout.test.empty()) {
    test = options.split_seed
               ? fmt::format("a fifth of each class, drawn with seed {}", *options.split_seed)
               : "all of them";
  }
  std::vector<std::string> notes{
      fmt::format("The classes are those of {}: {}. The test pictures are {}.",
                  layout.train_source.string(), first_few(layout.classes), test)};

  std::unordered_set<std::string> used{layout.train_source.string(), layout.test_source.string(),
                                       (layout.train_source / "classes.txt").string()};
  for (const Layout::Pictures* split : {&layout.train, &layout.test}) {
    for (const auto& [name, files] : *split) used.insert(files.begin(), files.end());
  }
  std::vector<std::string> unused;
  list_unused(root, used, unused);
  if (!unused.empty()) {
    notes.push_back("Left out, as not among the pictures of the training and test classes: " +
                    first_few(unused));
  }
  return notes;
}

}  // namespace

DataSplits read_pictures(const FileTree& tree, const fs::path& folder, const fs::path& table,
                         const LoadOptions& options) {
  const int64_t size = options.image_size == 0 ? 32 : options.image_size;
  const int64_t channels = options.channels == 0 ? 3 : options.channels;
  check_picture_shape(size, channels);

  const Folder root = scan_folder(tree, folder);
  Layout layout = options.rules == 1 ? find_layout_by_names(root) : find_layout(tree, root, table);
  DataSplits data;
  data.classes = layout.classes;
  data.notes = describe_layout(root, layout, options);
  if (layout.test.empty()) data.split_seed = options.split_seed;
  if (data.split_seed) {
    for (const auto& [name, files] : layout.train) {
      require(files.size() >= 2,
              "the class '{}' has one picture, and needs two to be split into training and test",
              name);
    }
  } else {
    if (layout.test.empty()) std::swap(layout.train, layout.test);
    if (options.test_only) layout.train.clear();
  }

  const LabelledFiles train_files = interleave_files(label_files(layout.train, data.classes));
  const LabelledFiles test_files = interleave_files(label_files(layout.test, data.classes));
  const int64_t total = std::ssize(train_files.files) + std::ssize(test_files.files);
  require_memory_for_images({total, size, size, channels});
  // Splitting copies the pictures, so for a moment they are held twice.
  if (data.split_seed) require_memory_for_images({total, size, size, 2 * channels});
  int64_t done = 0;
  const auto on_picture = [&] {
    if (options.on_progress) options.on_progress(++done, total);
  };
  std::vector<Decoded> results;
  const auto decode = [&](const LabelledFiles& labelled) {
    DecodedSplit split{allocate_dataset({std::ssize(labelled.files), size, size, channels}), {}};
    std::ranges::copy(labelled.labels, split.dataset.labels.mutable_data<int64_t>().begin());
    for (Decoded& result :
         decode_pictures(tree, labelled.files, size, channels,
                         split.dataset.images.mutable_data<uint8_t>(), options.rules, on_picture)) {
      split.fingerprints.push_back(result.fingerprint);
      results.push_back(std::move(result));
    }
    return split;
  };
  DecodedSplit train = decode(train_files);
  DecodedSplit test = decode(test_files);
  require_no_failures(results);
  if (options.rules > 1) require_bright_enough(results, folder.string());

  if (data.split_seed) {
    std::vector<uint64_t> lots;
    for (size_t i = 0; i < train.fingerprints.size(); ++i) {
      const fs::path name = train_files.files[i].lexically_relative(layout.train_source);
      lots.push_back(draw_lot(train.fingerprints[i], name, options));
    }
    test = draw_test_split(train, lots);
    if (options.test_only) train = select_pictures(train, {});
  } else if (options.rules > 1) {
    remove_test_pictures(train, test, layout, data.notes);
  }
  data.train = train.dataset;
  data.test = test.dataset;
  data.train_fingerprints = std::move(train.fingerprints);
  data.test_fingerprints = std::move(test.fingerprints);
  if (const auto note = describe_scaling(results, size)) data.notes.push_back(*note);
  return data;
}

}  // namespace wick::data
