// Decodes the pictures of a folder, and splits them if they come without a test split.

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <unordered_set>
#include <utility>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/label_table.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/manifest.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/picture_store.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> describe_scaling(const std::vector<Decoded>& results, Extent size,
                                            bool crops) {
  const auto fits = [&](const Decoded& d) {
    return d.original.width == size.width && d.original.height == size.height;
  };
  if (std::ranges::all_of(results, fits)) return std::nullopt;
  const auto [smallest, largest] = std::ranges::minmax(
      results, {}, [](const Decoded& d) { return d.original.width * d.original.height; });
  const std::string least = fmt::format("{}×{}", smallest.original.width, smallest.original.height);
  const std::string most = fmt::format("{}×{}", largest.original.width, largest.original.height);
  const auto is_oblong = [](const Decoded& d) { return d.original.width != d.original.height; };
  return fmt::format("The pictures measure {}, and are {}scaled to {}×{}.",
                     least == most ? least : "from " + least + " to " + most,
                     crops && std::ranges::any_of(results, is_oblong)
                         ? "cropped at the centre, as for the weights, and "
                         : "",
                     size.width, size.height);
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

void add_tables(const FileTree& tree, const Folder& folder, Checksum& checksum) {
  for (const fs::path& file : folder.other_files) {
    if (!is_table_name(file) || tree.size(file) > max_table_bytes) continue;
    checksum.add(file.filename().string()).add(tree.read(file, max_table_bytes));
  }
  for (const auto* folders : {&folder.folders, &folder.without_pictures}) {
    for (const Folder& inner : *folders) add_tables(tree, inner, checksum);
  }
}

// One member of each chosen item.
template <class Items, class Member = std::identity>
auto pick(const Items& items, const Indices& chosen, Member member = {}) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Member, decltype(items[0])>>> picked;
  picked.reserve(chosen.size());
  for (const int64_t i : chosen) picked.push_back(std::invoke(member, items[i]));
  return picked;
}

class PictureReader {
 public:
  PictureReader(const FileTree& tree, const fs::path& folder, const LoadOptions& options,
                const Conventions& conventions)
      : tree_(tree),
        root_(scan_folder(tree, folder)),
        options_(options),
        conventions_(conventions) {}

  LoadedData read(const fs::path& table, const std::string& stored_manifest) {
    check_picture_shape(size_, channels_, options_.framing);
    Checksum tables = Checksum().add(table.filename().string());
    add_tables(tree_, root_, tables);
    manifest_.tables = tables.hex();
    if (!take_manifest(stored_manifest)) take_layout(conventions_.find_layout(tree_, root_, table));
    for (const Manifest::Picture& picture : manifest_.pictures) {
      files_.push_back(root_.path / picture.path);
    }

    PictureStore store(tree_, root_.path, files_,
                       {std::ssize(files_), size_, options_.framing.width_at(size_), channels_},
                       options_, conventions_.name);
    fill(store);
    return collect(store);
  }

 private:
  int64_t label_of(int64_t picture) const { return manifest_.pictures[picture].label; }
  fs::path relative(const fs::path& file) const { return file.lexically_relative(root_.path); }

  std::set<fs::path> all_pictures() const {
    std::set<fs::path> paths;
    for (const fs::path& file : root_.all_pictures()) paths.insert(relative(file));
    return paths;
  }

  // Whether `text` is a manifest of this very folder, which then decides.
  bool take_manifest(const std::string& text) {
    const std::optional<Manifest> stored = parse_manifest(text);
    if (!stored || stored->tables != manifest_.tables) return false;
    if (stored->split_seed && stored->split_seed != options_.split_seed) return false;
    std::set<fs::path> listed(stored->unlabelled.begin(), stored->unlabelled.end());
    for (const Manifest::Picture& picture : stored->pictures) listed.insert(picture.path);
    if (listed != all_pictures()) return false;
    manifest_ = *stored;
    data_.notes.push_back(fmt::format("The classes and the split of {} are as they were before.",
                                      root_.path.string()));
    return true;
  }

  void take_layout(Layout layout) {
    data_.notes = describe_layout(root_, layout, options_);
    manifest_.classes = layout.classes;
    if (layout.test.empty()) manifest_.split_seed = options_.split_seed;
    if (!manifest_.split_seed) {
      if (layout.test.empty()) std::swap(layout.train, layout.test);
      if (options_.test_only) layout.train.clear();
    }

    std::multimap<Manifest::Picture, Indices*> by_path;
    for (int64_t label = 0; label < std::ssize(layout.classes); ++label) {
      const std::string& name = layout.classes[label];
      for (const fs::path& file : layout.train[name])
        by_path.insert({{relative(file), label}, &manifest_.train});
      for (const fs::path& file : layout.test[name])
        by_path.insert({{relative(file), label}, &manifest_.test});
    }
    std::set<fs::path> unlabelled = all_pictures();
    for (const auto& [picture, split] : by_path) {
      split->push_back(std::ssize(manifest_.pictures));
      manifest_.pictures.push_back(picture);
      unlabelled.erase(picture.path);
    }
    manifest_.unlabelled.assign(unlabelled.begin(), unlabelled.end());
    unsettled_ = std::move(layout);
  }

  Decoded decode(int64_t picture, std::span<uint8_t> pixels, bool is_test) const {
    const fs::path& file = files_[picture];
    return decode_picture(tree_.read(file, max_picture_bytes), file.string(), size_, channels_,
                          pixels, framing_, conventions_, options_.for_random_crops && !is_test);
  }

  void decode_all(PictureStore& store) {
    const std::unordered_set<int64_t> tests(manifest_.test.begin(), manifest_.test.end());
    const int64_t total = std::ssize(files_);
    results_.resize(total);
    int64_t done = 0;
    std::mutex mutex;
    require_no_failures(decode_each(total, [&](int64_t i) {
      results_[i] = decode(i, store.pixels(i), tests.contains(i));
      const std::scoped_lock lock(mutex);
      if (options_.on_progress) options_.on_progress(++done, total);
    }));
  }

  // Decodes the pictures once more if their 16-bit values call for a band of their own.
  void choose_band(PictureStore& store) {
    DeepValues values;
    for (const Decoded& each : results_) values.add(each.values);
    if (!framing_.band && values.best_band() != Band()) {
      framing_.band = values.best_band();
      data_.notes.push_back(fmt::format("The 16-bit values from {} to {} become black to white.",
                                        framing_.band->low, framing_.band->high));
      if (store.cached().empty()) decode_all(store);
    }
    values.require_shown_by(framing_.band.value_or(Band()), root_.path.string(), 4);
  }

  // Which label such a picture should have is the user's to say.
  void remove_ambiguous(Indices& split, uint64_t Fingerprint::* identity) {
    std::map<uint64_t, std::map<int64_t, int64_t>> by_label;  // a file of each, for each picture
    const auto versions_of = [&](int64_t i) -> auto& {
      return by_label[fingerprints_[i].*identity];
    };
    for (const int64_t i : split) versions_of(i).emplace(label_of(i), i);
    const Indices before = split;
    const auto is_ambiguous = [&](int64_t i) { return versions_of(i).size() > 1; };
    if (std::erase_if(split, is_ambiguous) == 0) return;

    const auto same_as = [&](int64_t i) {
      std::vector<std::string> names;
      for (const auto& [label, file] : versions_of(i)) names.push_back(files_[file].string());
      return fmt::format("{}", fmt::join(names, " = "));
    };
    std::set<int64_t> labels_left;
    for (const int64_t i : split) labels_left.insert(label_of(i));
    std::set<std::string> pictures;
    for (const int64_t i : before) {
      if (!is_ambiguous(i)) continue;
      require(
          labels_left.contains(label_of(i)) || &split == &manifest_.test,
          "every picture of the class '{}' is in another class too, as in {}. Keep each picture "
          "in one class",
          manifest_.classes[label_of(i)], same_as(i));
      if (versions_of(i).begin()->second == i) pictures.insert(same_as(i));
    }
    data_.notes.push_back("Left out, as one picture in several classes: " +
                          first_few({pictures.begin(), pictures.end()}));
  }

  // The test split stays as it was given, so that scores on it can be compared with other people's.
  void remove_copies_of_tests(const Layout& layout) {
    std::unordered_set<uint64_t> held_out;
    for (const int64_t i : manifest_.test) held_out.insert(fingerprints_[i].group);
    const size_t copies = std::erase_if(
        manifest_.train, [&](int64_t i) { return held_out.contains(fingerprints_[i].group); });
    if (copies == 0) return;
    require(!manifest_.train.empty(),
            "every training picture in {0} is also a test picture in {1}. Move the test pictures "
            "away, and wick holds out a fifth of the others",
            layout.train_source.string(), layout.test_source.string());
    data_.notes.push_back(
        fmt::format("Left out of training, as copies of test pictures: {}.", copies));
  }

  void draw_split(const Layout& layout) {
    std::vector<uint64_t> keys(files_.size());
    for (const int64_t i : manifest_.train) {
      keys[i] = conventions_.split_key(*manifest_.split_seed, fingerprints_[i].group,
                                       files_[i].lexically_relative(layout.train_source));
    }
    // Copies share a key, and their names must not decide their order.
    if (conventions_.copies == Conventions::Copies::same_look)
      std::ranges::sort(manifest_.train, {},
                        [&](int64_t i) { return std::pair(fingerprints_[i].pixels, i); });
    draw_test_split(manifest_, keys);
    if (options_.test_only) manifest_.train.clear();

    std::vector<std::string> untested = manifest_.classes;
    for (const int64_t i : manifest_.test) untested[label_of(i)].clear();
    std::erase(untested, "");
    if (untested.empty()) return;
    data_.notes.push_back("Only trained on, as classes with a single picture: " +
                          first_few(untested));
  }

  // The part of the split that only the pictures themselves can settle.
  void settle_split(const Layout& layout) {
    if (conventions_.copies != Conventions::Copies::none) remove_copies_of_tests(layout);
    if (conventions_.copies == Conventions::Copies::same_look) {
      std::vector<int64_t> labels(files_.size());
      std::ranges::transform(manifest_.pictures, labels.begin(), &Manifest::Picture::label);
      const bool has_twins = has_twin_classes(fingerprints_, labels);
      if (has_twins)
        data_.notes.emplace_back(
            "Many pictures have a near twin in another class. Twins stay in one split.");
      for (Indices* split : {&manifest_.train, &manifest_.test})
        remove_ambiguous(*split, has_twins ? &Fingerprint::pixels : &Fingerprint::group);
    }
    if (manifest_.split_seed) draw_split(layout);
    manifest_.train = interleave(manifest_.train, manifest_);
    manifest_.test = interleave(manifest_.test, manifest_);
  }

  // Leaves the training pictures in the store's first places, and the test pictures after them.
  void fill(PictureStore& store) {
    results_ = store.cached();
    if (results_.empty()) decode_all(store);
    if (conventions_.judges_content) choose_band(store);
    for (const Decoded& each : results_) fingerprints_.push_back(each.fingerprint);
    if (conventions_.copies == Conventions::Copies::same_look) group_copies(fingerprints_);
    if (unsettled_) settle_split(*unsettled_);

    Indices order = manifest_.train;
    order.insert(order.end(), manifest_.test.begin(), manifest_.test.end());
    const int64_t first_test = std::ssize(manifest_.train);
    const uint64_t arrangement =
        Checksum().add(std::as_bytes(std::span(order))).add(std::to_string(first_test)).value();
    if (!store.cached().empty()) {
      if (store.reuse(arrangement)) return;
      decode_all(store);
    }
    store.arrange(order);
    if (options_.for_random_crops && unsettled_ && manifest_.split_seed) {
      // These were decoded before it was known that they are for testing.
      require_no_failures(decode_each(std::ssize(manifest_.test), [&](int64_t i) {
        decode(manifest_.test[i], store.pixels(first_test + i), true);
      }));
    }
    const std::string note = store.finish(results_, arrangement);
    if (!note.empty()) data_.notes.push_back(note);
  }

  LoadedData collect(const PictureStore& store) {
    const Indices& train = manifest_.train;
    const Indices& test = manifest_.test;
    const auto labels = [&](const Indices& split) {
      return Tensor::from(pick(manifest_.pictures, split, &Manifest::Picture::label));
    };
    data_.train = {store.images(0, std::ssize(train)), labels(train)};
    data_.test = {store.images(std::ssize(train), std::ssize(test)), labels(test)};
    if (options_.for_random_crops) {
      data_.train.aspects = Tensor::from(pick(results_, train, &Decoded::aspect));
    }
    data_.classes = manifest_.classes;
    data_.split_seed = manifest_.split_seed;
    data_.train_fingerprints = pick(fingerprints_, train);
    data_.test_fingerprints = pick(fingerprints_, test);
    data_.manifest = manifest_.text();
    data_.framing = framing_;
    for (int64_t i = 0; i < std::ssize(files_); ++i) {
      const std::string picture =
          fmt::format("{} {}", fingerprints_[i].pixels, data_.classes[label_of(i)]);
      data_.content += Checksum().add(picture).value();  // the same in any order
    }
    const auto note = describe_scaling(results_, {framing_.width_at(size_), size_},
                                       framing_.crop && framing_.width == 0);
    if (note) data_.notes.push_back(*note);
    return std::move(data_);
  }

  const FileTree& tree_;
  const Folder root_;
  const LoadOptions& options_;
  const Conventions& conventions_;
  const int64_t size_ = options_.image_size == 0 ? 32 : options_.image_size;
  const int64_t channels_ = options_.channels == 0 ? 3 : options_.channels;

  Framing framing_ = options_.framing;
  Manifest manifest_;
  std::optional<Layout> unsettled_;        // empty if a stored manifest has decided
  Paths files_;                            // one for each of the manifest's pictures
  std::vector<Decoded> results_;           // likewise
  std::vector<Fingerprint> fingerprints_;  // likewise, and in groups of copies
  LoadedData data_;
};

}  // namespace

LoadedData read_pictures(const FileTree& tree, const fs::path& folder, const fs::path& table,
                         const LoadOptions& options, const StoredReading& stored) {
  return PictureReader(tree, folder, options, stored.conventions).read(table, stored.manifest);
}

}  // namespace wick::data
