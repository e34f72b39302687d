#include <algorithm>
#include <cmath>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/catalog.hpp>
#include <wick/data/label_table.hpp>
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
          "Get it with `wick data get cifar{1}`, and then give cifar{1} as the data",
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
    require(found.size() <= 1, "{} holds several data sets. {} one of {}", root.string(),
            tree.on_disk() ? "Give" : "Unpack it, and give", found);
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

// Whether these are the published images, in any order. Their mean tells them from any others, and
// equal classes from the same images with noisy labels.
bool is_published(const DataSplits& data, const PublishedData& published) {
  if (!published.is_whole(data) || !published.has_mean(data.normalization.mean, 0)) return false;
  std::vector<int64_t> counts(data.classes.size());
  for (const int64_t label : data.train.labels.data<int64_t>()) ++counts[label];
  return std::ranges::min(counts) == std::ranges::max(counts) &&
         published.has_mean(measure(data.test.images).mean, 1);
}

// A reader names the published data set that the files' names claim to be. Only content can say.
void identify(LoadedData& data, const Conventions& conventions) {
  const PublishedData* claimed = find_published(data.name);
  const bool is_whole = claimed != nullptr && claimed->is_whole(data);
  for (const PublishedData& published : catalog()) {
    if (!published.is_text() && is_published(data, published)) data.published = &published;
  }
  if (!conventions.judges_content) {
    data.safe_to_mirror = is_whole;
    if (claimed != nullptr && !is_whole && conventions.checks_files) data.name.clear();
    return;
  }
  data.safe_to_mirror = is_whole && data.published == claimed;
  if (claimed != nullptr) data.name.clear();
  if (data.published != nullptr) data.name = data.published->name;
  const std::vector<std::string> numbers = numbered_classes(std::ssize(data.classes));
  // MNIST's files have the names and sizes of Fashion-MNIST's.
  if (is_whole && data.published == nullptr && data.train.images.size(3) == 1 &&
      data.classes == claimed->classes) {
    data.classes = numbers;
  }
  if (data.published != nullptr && data.classes == numbers && !data.published->classes.empty()) {
    data.classes = data.published->classes;
  }
}

uint64_t content_of_arrays(const LoadedData& data) {
  Checksum content;
  if (data.published != nullptr) content.add(data.published->name);
  for (const Dataset& split : {data.train, data.test}) {
    content.add(std::as_bytes(split.labels.data<int64_t>()));
    if (data.published == nullptr) content.add(std::as_bytes(split.images.data<uint8_t>()));
  }
  return content.value();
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
      fs::is_directory(path)
          ? FileTree()
          : FileTree(path, unpack_archive(path, checks_files, !stored.conventions.judges_content));
  std::optional<DataSplits> arrays;
  if (!is_table_name(chosen)) arrays = read_binary_formats(tree, path, chosen, checks_files);
  if (!arrays && holds_numpy_arrays(tree, path)) arrays = read_numpy_arrays(tree, path);
  LoadedData data =
      arrays ? LoadedData{*arrays} : read_pictures(tree, path, chosen, options, stored);
  data.normalization = measure((data.train.size() > 0 ? data.train : data.test).images);
  if (arrays) {
    identify(data, stored.conventions);
    data.content = content_of_arrays(data);
    data.framing = options.framing;
  }
  if (data.name.empty()) {
    data.name = name_of(path);
    if (stored.conventions.judges_content && find_published(data.name)) data.name.insert(0, "own-");
  }
  return data;
}

// Whether there is a data set at `path`, other than the published one.
bool holds_other_data(const fs::path& path, const PublishedData& published) {
  try {
    const FileTree disk;
    if (const auto arrays = read_binary_formats(disk, path, {}, true)) {
      DataSplits data = *arrays;
      data.normalization = measure(data.train.images);
      return !is_published(data, published);
    }
    return holds_numpy_arrays(disk, path) ||
           find_layout(disk, scan_folder(disk, path), {}).classes.size() > 1;
  } catch (const Error&) {
    return false;
  }
}

// Grey into colour, or colour into grey.
Dataset with_channels(const Dataset& dataset, int64_t channels) {
  Shape shape = dataset.images.shape();
  shape[3] = channels;
  Tensor images = allocate_dataset(shape).images;
  const auto from = dataset.images.data<uint8_t>();
  const auto to = images.mutable_data<uint8_t>();
  for (size_t i = 0; i < to.size(); ++i) to[i] = channels == 3 ? from[i / 3] : luma(&from[3 * i]);
  return {images, dataset.labels};
}

}  // namespace

std::string name_of(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored).filename().string();
}

LoadedData load(const std::string& source, LoadOptions options, const StoredReading& stored) {
  require(options.channels == 0 || options.channels == 1 || options.channels == 3,
          "images can be loaded with 1 or 3 channels, not {}", options.channels);
  require(!source.empty(), "the data's name is empty");

  options.for_random_crops = options.for_random_crops && options.framing.crop;

  // A folder called CIFAR-10 is the user's own, but cifar10 means the same in every folder.
  const PublishedData* published = find_published(source);
  std::error_code ignored;
  if (published != nullptr && published->is_text()) {
    require(fs::exists(source, ignored),
            "{} is text, so it takes a language model such as llama4x128", source);
    published = nullptr;
  }
  const bool by_name = published && (source == published->name || !fs::exists(source, ignored));
  const fs::path path = by_name ? locate(*published, source) : fs::path(source);
  const bool passes_over =
      by_name && fs::exists(source, ignored) && !fs::equivalent(source, path, ignored);
  require(!passes_over || stored.knows_its_data || !holds_other_data(source, *published),
          "{0} could be the published data set, or the folder of that name here.\n"
          "Write ./{0} for the folder, or for the published one: {1}",
          source, path.string());
  LoadedData data = read_path(path, options, stored);
  if (by_name && path != source && stored.conventions.checks_files) {
    require_whole(data, *published, path);
  }
  if (passes_over) {
    data.notes.push_back(fmt::format("Reading {}, and not ./{}.", path.string(), source));
  }

  if (options.channels > 0 && options.channels != data.train.images.size(3)) {
    data.train = with_channels(data.train, options.channels);
    data.test = with_channels(data.test, options.channels);
    data.normalization = measure(data.train.images);
  }
  return data;
}

void scale_arrays(LoadedData& data, const LoadOptions& options, const Conventions& conventions) {
  const int64_t size = options.image_size;
  if (!data.is_arrays() || size == 0) return;
  const Framing& framing = options.framing;
  const int64_t height = data.test.images.size(1);
  const int64_t width = data.test.images.size(2);
  const bool crops_closer = framing.crop.value_or(1) < 1 && conventions.judges_content;
  if (height == size && width == framing.width_at(size) && !crops_closer) return;
  data.notes.push_back(fmt::format("The images measure {}×{}, and are scaled to {}×{}.", width,
                                   height, framing.width_at(size), size));
  data.test = frame_images(data.test, size, framing, false);
  if (options.test_only) return;
  data.train = frame_images(data.train, size, framing, options.for_random_crops && framing.crop);
}

}  // namespace data

DataSplits load_data(const std::string& source, const LoadOptions& options) {
  data::LoadedData data = data::load(source, options);
  data::scale_arrays(data, options);
  return data;
}

}  // namespace wick
