// Pictures in a folder for each class: root/train/cat/1.png beside root/test/cat/2.png, or a single
// tree, root/cat/1.png.

#include <algorithm>
#include <array>

#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/readers.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

using Pictures = std::map<std::string, std::vector<fs::path>>;  // by class

// What the splits' folders may be called, the preferred name first.
using Words = std::span<const std::string_view>;
constexpr std::array<std::string_view, 2> train_names{"train", "training"};
constexpr std::array<std::string_view, 5> test_names{"test", "testing", "val", "valid",
                                                     "validation"};

// Collects what is passed over, so that none of it goes unmentioned.
using Skipped = std::vector<fs::path>;

Pictures list_pictures(const FileTree& tree, const fs::path& folder, Skipped& skipped) {
  const FileTree::Listing listing = tree.list(folder);
  require(!listing.folders.empty(),
          "{} holds no data that wick knows: CIFAR binaries, IDX files, or a folder of pictures "
          "for each class, such as {}",
          folder.string(), (folder / "cat" / "1.jpg").string());
  skipped.insert(skipped.end(), listing.files.begin(), listing.files.end());
  Pictures pictures;
  for (const fs::path& class_folder : listing.folders) {
    std::vector<fs::path>& files = pictures[class_folder.filename().string()];
    for (fs::path& file : tree.files_below(class_folder)) {
      (is_picture_name(file) ? files : skipped).push_back(std::move(file));
    }
    require(!files.empty(), "{} is taken for the class '{}', but holds no pictures",
            class_folder.string(), class_folder.filename().string());
  }
  return pictures;
}

// The first of `names` that is a folder of folders. One of pictures is a class: a train, say.
std::optional<fs::path> find_split(const FileTree& tree, const FileTree::Listing& listing,
                                   Words names) {
  for (const std::string_view name : names) {
    for (const fs::path& folder : listing.folders) {
      if (lower_case(folder.filename().string()) == name && !tree.list(folder).folders.empty()) {
        return folder;
      }
    }
  }
  return std::nullopt;
}

// Whether the folder's name starts or ends with one of `words`, as train_set and seg_train do.
bool is_named_like(const fs::path& folder, Words words) {
  const std::string name = lower_case(folder.filename().string());
  constexpr const char* separators = "_- 0123456789";
  const std::string first = name.substr(0, name.find_first_of(separators));
  const std::string last = name.substr(name.find_last_of(separators) + 1);
  return std::ranges::any_of(words, [&](auto word) { return word == first || word == last; });
}

// A network would otherwise learn to tell training pictures from test pictures.
void refuse_splits_as_classes(const FileTree::Listing& listing) {
  constexpr size_t most_splits = 4;
  const auto find = [&](Words words) {
    return std::ranges::find_if(listing.folders,
                                [&](const fs::path& f) { return is_named_like(f, words); });
  };
  const auto train = find(train_names);
  const auto test = find(test_names);
  const auto none = listing.folders.end();
  if (listing.folders.size() > most_splits || train == none || test == none) return;
  fail(
      "{} and {} look like splits rather than classes.\n"
      "Name the splits train and test, and give each a folder for every class: train/cat/1.jpg",
      train->string(), test->string());
}

// Archives wrap everything in a folder, and unpacking them often adds another.
fs::path unwrap(const FileTree& tree, fs::path root, Skipped& skipped) {
  for (int64_t depth = 0; depth < max_folder_depth; ++depth) {
    const FileTree::Listing listing = tree.list(root);
    if (listing.folders.size() != 1 || tree.list(*listing.folders.begin()).folders.empty()) break;
    skipped.insert(skipped.end(), listing.files.begin(), listing.files.end());
    root = *listing.folders.begin();
  }
  return root;
}

void require_classes_of(const Pictures& one, const fs::path& one_folder, const Pictures& other,
                        const fs::path& other_folder) {
  for (const auto& [name, files] : one) {
    require(other.contains(name),
            "the class '{}' is in {} but not in {}. Both splits need the same classes", name,
            one_folder.string(), other_folder.string());
  }
}

// A random number that depends only on the seed and on the picture's path from its class down.
uint64_t draw_lot(const fs::path& name, uint64_t seed) {
  Random random(seed);
  for (const uint8_t byte : name.generic_string()) random = random.stream(byte);
  return random.bits();
}

// Moves a fifth of each class, and at least one picture, out of `train`. The lowest lots go, so
// adding or removing a picture moves at most one other: a shuffle would turn many that a network
// has trained on into test images.
Pictures draw_test_split(Pictures& train, const fs::path& folder, uint64_t seed) {
  Pictures test;
  for (auto& [name, files] : train) {
    require(files.size() >= 2,
            "the class '{}' has one picture, and needs two to be split into training and test",
            name);
    std::multimap<uint64_t, fs::path> by_lot;
    for (fs::path& file : files) {
      const uint64_t lot = draw_lot(file.lexically_relative(folder), seed);
      by_lot.emplace(lot, std::move(file));
    }
    files.clear();
    const size_t count = std::max<size_t>((by_lot.size() + 2) / 5, 1);
    std::vector<fs::path>& drawn = test[name];
    for (auto& [lot, file] : by_lot) {
      (drawn.size() < count ? drawn : files).push_back(std::move(file));
    }
  }
  return test;
}

int64_t count_pictures(const Pictures& pictures) {
  int64_t count = 0;
  for (const auto& [name, files] : pictures) count += std::ssize(files);
  return count;
}

// Spreads each class evenly through the data set, so that its first N images are a fair sample.
Dataset decode_split(const FileTree& tree, Pictures pictures, int64_t size, int64_t channels,
                     const std::function<void()>& on_picture, std::vector<Decoded>& results) {
  struct Place {
    double position;
    int64_t label;
    fs::path* file;
  };
  std::vector<Place> places;
  int64_t label = 0;
  for (auto& [name, files] : pictures) {
    for (size_t i = 0; i < files.size(); ++i) {
      const double position = (static_cast<double>(i) + 0.5) / static_cast<double>(files.size());
      places.push_back({position, label, &files[i]});
    }
    ++label;
  }
  std::ranges::stable_sort(places, {}, &Place::position);

  Dataset dataset = allocate_dataset({std::ssize(places), size, size, channels});
  std::ranges::transform(places, dataset.labels.mutable_data<int64_t>().begin(), &Place::label);
  std::vector<fs::path> files;
  files.reserve(places.size());
  for (const Place& place : places) files.push_back(std::move(*place.file));
  std::ranges::move(decode_pictures(tree, files, size, channels,
                                    dataset.images.mutable_data<uint8_t>(), on_picture),
                    std::back_inserter(results));
  return dataset;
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

std::string describe_skipped(const Skipped& skipped) {
  constexpr size_t most_shown = 5;
  std::vector<std::string> names;
  for (const fs::path& path : skipped) {
    if (names.size() == most_shown) {
      names.push_back(fmt::format("and {} more", skipped.size() - most_shown));
      break;
    }
    names.push_back(path.string());
  }
  return fmt::format("Left out, as not among the pictures of the training and test classes: {}",
                     fmt::join(names, ", "));
}

}  // namespace

DataSplits read_class_folders(const FileTree& tree, fs::path root, const LoadOptions& options) {
  const int64_t size = options.image_size == 0 ? 32 : options.image_size;
  const int64_t channels = options.channels == 0 ? 3 : options.channels;
  check_picture_shape(size, channels);

  Skipped skipped;
  root = unwrap(tree, root, skipped);
  const FileTree::Listing listing = tree.list(root);
  const auto train_folder = find_split(tree, listing, train_names);
  const auto test_folder = find_split(tree, listing, test_names);
  if (train_folder || test_folder) {
    skipped.insert(skipped.end(), listing.files.begin(), listing.files.end());
    std::ranges::copy_if(listing.folders, std::back_inserter(skipped), [&](const fs::path& folder) {
      return folder != train_folder && folder != test_folder;
    });
  } else {
    refuse_splits_as_classes(listing);
  }

  DataSplits data;
  const fs::path first_folder = train_folder.value_or(test_folder.value_or(root));
  Pictures train = list_pictures(tree, first_folder, skipped);
  Pictures test;
  for (const auto& [name, files] : train) data.classes.push_back(name);
  if (train_folder && test_folder) {
    test = list_pictures(tree, *test_folder, skipped);
    require_classes_of(train, *train_folder, test, *test_folder);
    require_classes_of(test, *test_folder, train, *train_folder);
  } else if (options.split_seed) {
    test = draw_test_split(train, first_folder, *options.split_seed);
    data.split_seed = options.split_seed;
    data.notes.push_back(fmt::format(
        "{} is a single tree, so a fifth of each class, drawn with seed {}, is the test split.",
        first_folder.string(), *options.split_seed));
  } else {
    std::swap(train, test);
    data.notes.push_back(fmt::format(
        "{} is a single tree, and every picture in it is a test image.", first_folder.string()));
  }
  if (options.test_only) train.clear();
  if (!skipped.empty()) data.notes.push_back(describe_skipped(skipped));

  const int64_t total = count_pictures(train) + count_pictures(test);
  require_memory_for_images({total, size, size, channels});
  int64_t done = 0;
  const auto on_picture = [&] {
    if (options.on_progress) options.on_progress(++done, total);
  };
  std::vector<Decoded> results;
  data.train = decode_split(tree, std::move(train), size, channels, on_picture, results);
  data.test = decode_split(tree, std::move(test), size, channels, on_picture, results);
  require_no_failures(results);
  if (const auto note = describe_scaling(results, size)) data.notes.push_back(*note);
  return data;
}

}  // namespace wick::data
