// Decodes the pictures of a layout, and splits them if they come without a test split.

#include <algorithm>
#include <functional>
#include <numeric>
#include <unordered_set>

#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/data/layout.hpp>
#include <wick/data/legacy.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/picture_store.hpp>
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
void remove_test_pictures(SplitIndices& split, const LabelledFiles& all,
                          const std::vector<Decoded>& results, const Layout& layout,
                          std::vector<std::string>& notes) {
  std::unordered_set<uint64_t> held_out;
  for (const int64_t i : split.test) held_out.insert(results[i].fingerprint);
  Indices& kept = split.train;
  const size_t copies =
      std::erase_if(kept, [&](int64_t i) { return held_out.contains(results[i].fingerprint); });
  if (copies == 0) return;
  require(!kept.empty(),
          "every training picture in {0} is also a test picture in {1}. Give {0} alone, and wick "
          "holds out a fifth of it",
          layout.train_source.string(), layout.test_source.string());
  kept = interleave(kept, all.labels);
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
  used.insert(layout.other_sources.begin(), layout.other_sources.end());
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

// The first `for_training` of all the files are those of the layout's training split.
SplitIndices choose_split(const LabelledFiles& all, int64_t for_training,
                          const std::vector<Decoded>& results, const Layout& layout,
                          const LoadOptions& options, DataSplits& data) {
  SplitIndices split;
  if (data.split_seed) {
    std::vector<uint64_t> lots;
    for (size_t i = 0; i < results.size(); ++i) {
      const fs::path name = all.files[i].lexically_relative(layout.train_source);
      lots.push_back(draw_lot(results[i].fingerprint, name, options));
    }
    split = draw_test_split(all.labels, lots);
    if (options.test_only) split.train.clear();
    return split;
  }
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    (i < for_training ? split.train : split.test).push_back(i);
  }
  if (options.rules > 1) remove_test_pictures(split, all, results, layout, data.notes);
  return split;
}

// One member of each chosen item.
template <class Items, class Member = std::identity>
auto pick(const Items& items, const Indices& chosen, Member member = {}) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Member, decltype(items[0])>>> picked;
  picked.reserve(chosen.size());
  for (const int64_t i : chosen) picked.push_back(std::invoke(member, items[i]));
  return picked;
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

  LabelledFiles all = interleave_files(label_files(layout.train, data.classes));
  const int64_t for_training = std::ssize(all.files);
  const LabelledFiles test_files = interleave_files(label_files(layout.test, data.classes));
  all.files.insert(all.files.end(), test_files.files.begin(), test_files.files.end());
  all.labels.insert(all.labels.end(), test_files.labels.begin(), test_files.labels.end());
  const int64_t total = std::ssize(all.files);
  PictureStore store(tree, folder, all.files, {total, size, size, channels}, options,
                     fmt::format("{} {} {}", for_training, data.classes, all.labels));

  int64_t done = 0;
  const auto decode = [&](std::span<const fs::path> files, int64_t place, bool whole) {
    Framing framing = options.framing;
    framing.whole = whole;
    return decode_pictures(tree, files, size, channels, store.pixels(place, std::ssize(files)),
                           options.rules, framing, [&] {
                             if (options.on_progress && done < total)
                               options.on_progress(++done, total);
                           });
  };
  const bool whole = options.framing.whole;
  std::vector<Decoded> results = store.cached();
  if (store.cached().empty()) {
    results = decode(std::span(all.files).first(for_training), 0, whole);
    std::ranges::move(decode(test_files.files, for_training, false), std::back_inserter(results));
    require_no_failures(results);
  }
  if (options.rules > 1) require_bright_enough(results, folder.string());

  const auto [train, test] = choose_split(all, for_training, results, layout, options, data);
  const int64_t first_test = std::ssize(train);
  if (store.cached().empty()) {
    Indices order = train;
    order.insert(order.end(), test.begin(), test.end());
    store.arrange(order);
    // Only their pixels could tell which these are, and they are not to be kept whole.
    if (whole && data.split_seed)
      require_no_failures(decode(pick(all.files, test), first_test, false));
    if (const std::string note = store.finish(results); !note.empty()) data.notes.push_back(note);
  }
  data.train = {store.images(0, first_test), Tensor::from(pick(all.labels, train))};
  data.test = {store.images(first_test, std::ssize(test)), Tensor::from(pick(all.labels, test))};
  if (whole) data.train.aspects = Tensor::from(pick(results, train, &Decoded::aspect));
  data.train_fingerprints = pick(results, train, &Decoded::fingerprint);
  data.test_fingerprints = pick(results, test, &Decoded::fingerprint);
  if (const auto note = describe_scaling(results, size)) data.notes.push_back(*note);
  return data;
}

}  // namespace wick::data
