#include <algorithm>
#include <cmath>

#include <wick/core/require.hpp>
#include <wick/data/catalog.hpp>
#include <wick/data/label_table.hpp>
#include <wick/data/npz.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/readers.hpp>

namespace wick {
namespace data {
namespace {

namespace fs = std::filesystem;

// Where a data set that is known by name lies on this machine.
fs::path locate(const PublishedData& published, const fs::path& as_typed) {
  const fs::path cache = cache_folder();
  std::vector<fs::path> places{cache / published.folder};
  if (published.files.size() == 1) places.push_back(cache / published.files[0].name);
  places.push_back(fs::path("/usr/share/datasets") / published.name);
  places.push_back(as_typed);
  std::error_code ignored;
  for (const fs::path& place : places) {
    if (fs::exists(place, ignored)) return place;
  }
  fail("{} is not in {}.\nGet it with: wick data get {}", published.name, cache.string(),
       published.name);
}

void refuse_python_edition(const FileTree& tree, const fs::path& folder) {
  const bool ten = tree.has(folder / "data_batch_1") || tree.has(folder / "test_batch");
  const bool hundred = tree.has(folder / "train") && tree.has(folder / "test");
  require(!ten && !hundred,
          "{0} holds the Python edition of CIFAR-{1}, and wick reads the binary one.\n"
          "Get it with: wick data get cifar{1}",
          folder.string(), ten ? 10 : 100);
}

// Looks for CIFAR or IDX files in `root`, and failing that up to two folders further down.
std::optional<DataSplits> read_binary_formats(const FileTree& tree, const fs::path& root,
                                              const fs::path& chosen, bool checks_files) {
  std::vector<fs::path> level{root};
  std::vector<fs::path> seen;
  for (int depth = 0; depth <= 2; ++depth) {
    std::vector<fs::path> below;
    std::vector<std::string> found;
    bool cifar = false;
    for (const fs::path& folder : level) {
      const FileTree::Listing listing = tree.list(folder);
      const bool has_cifar = std::ranges::any_of(listing.files, is_cifar_file);
      if (has_cifar || std::ranges::any_of(listing.files, is_idx_file)) {
        cifar = has_cifar;
        found.push_back(folder.string());
      }
      below.insert(below.end(), listing.folders.begin(), listing.folders.end());
    }
    require(found.size() <= 1, "{} holds several data sets. Give one of {}", root.string(), found);
    if (!found.empty()) {
      return cifar ? read_cifar(tree, found[0], checks_files)
                   : read_idx(tree, found[0], chosen, checks_files);
    }
    seen.insert(seen.end(), level.begin(), level.end());
    level = below;
  }
  for (const fs::path& folder : seen) refuse_python_edition(tree, folder);
  return std::nullopt;
}

// The same place, spelled so that it ends in its own name: not as "", "a/", "." or "a/..".
fs::path with_last_name(fs::path path) {
  if (!path.has_filename()) path = path.parent_path();
  const bool named = !path.empty() && path.filename() != "." && path.filename() != "..";
  return named ? path : fs::canonical(path.empty() ? "." : path);
}

LoadedData read_path(fs::path path, const LoadOptions& options, const StoredReading& stored) {
  const bool checks_files = stored.conventions.checks_files;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  require(fs::exists(status),
          "cannot read the data '{}': {}. Give a folder, an archive, or one of the names cifar10, "
          "cifar100 and fashion-mnist",
          path.string(), error.message());
  require(!fs::is_other(status), "{} is neither a folder nor a regular file", path.string());

  // One file of a set, or a table of labels, stands for its folder.
  path = with_last_name(path);
  fs::path chosen;
  if (fs::is_regular_file(status) &&
      (is_cifar_file(path) || is_idx_file(path) || is_table_name(path))) {
    chosen = with_last_name(path.parent_path()) / path.filename();
    path = chosen.parent_path();
  }

  const FileTree tree =
      fs::is_directory(path) ? FileTree() : FileTree(path, unpack_archive(path, checks_files));
  std::optional<DataSplits> arrays;
  if (!is_table_name(chosen)) arrays = read_binary_formats(tree, path, chosen, checks_files);
  if (!arrays && holds_numpy_arrays(tree, path)) arrays = read_numpy_arrays(tree, path);
  LoadedData data =
      arrays ? LoadedData{*arrays} : read_pictures(tree, path, chosen, options, stored);

  // Only the whole of a published data set goes by its name.
  if (const PublishedData* published = find_published(data.name)) {
    data.safe_to_mirror = published->is_whole(data);
    if (!data.safe_to_mirror && checks_files) data.name.clear();
  }
  if (data.name.empty()) data.name = name_of(path);
  return data;
}

// Grey into colour, or colour into grey.
Dataset with_channels(const Dataset& dataset, int64_t channels) {
  Shape shape = dataset.images.shape();
  if (channels == 0 || shape[3] == channels) return dataset;
  shape[3] = channels;
  Tensor images = allocate_dataset(shape).images;
  const auto from = dataset.images.data<uint8_t>();
  const auto to = images.mutable_data<uint8_t>();
  for (size_t i = 0; i < to.size(); ++i) to[i] = channels == 3 ? from[i / 3] : luma(&from[3 * i]);
  return {images, dataset.labels};
}

Normalization measure(const Tensor& images) {
  const int64_t channels = images.size(3);
  const auto pixels = images.data<uint8_t>();
  const auto count = static_cast<double>(images.numel()) / static_cast<double>(channels);
  // Sums of integers are exact, whatever the order of the images.
  std::vector<int64_t> sums(channels);
  std::vector<int64_t> squares(channels);
  for (size_t i = 0; i < pixels.size(); i += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      sums[c] += pixels[i + c];
      squares[c] += int64_t{pixels[i + c]} * pixels[i + c];
    }
  }
  Normalization normalization;
  for (int64_t c = 0; c < channels; ++c) {
    const double mean = static_cast<double>(sums[c]) / count;
    const double variance = static_cast<double>(squares[c]) / count - mean * mean;
    normalization.mean.push_back(mean / 255);
    // A channel that never varies has nothing to scale.
    normalization.std.push_back(variance > 1e-9 ? std::sqrt(variance) / 255 : 1);
  }
  return normalization;
}

}  // namespace

std::string name_of(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored).filename().string();
}

LoadedData load(const std::string& source, const LoadOptions& options,
                const StoredReading& stored) {
  require(options.channels == 0 || options.channels == 1 || options.channels == 3,
          "images can be loaded with 1 or 3 channels, not {}", options.channels);
  require(!source.empty(), "the data's name is empty");

  // A folder called CIFAR-10 is the user's own, but cifar10 means the same in every folder.
  const PublishedData* published = find_published(source);
  std::error_code ignored;
  const bool by_name = published && (source == published->name || !fs::exists(source, ignored));
  const fs::path path = by_name ? locate(*published, source) : fs::path(source);
  LoadedData data = read_path(path, options, stored);
  if (by_name && path != source && stored.conventions.checks_files) {
    require_whole(data, *published, path);
  }

  data.train = with_channels(data.train, options.channels);
  data.test = with_channels(data.test, options.channels);
  data.normalization = measure((data.train.size() > 0 ? data.train : data.test).images);
  data.framing = options.framing;
  return data;
}

}  // namespace data

DataSplits load_data(const std::string& source, const LoadOptions& options) {
  return data::load(source, options);
}

}  // namespace wick
