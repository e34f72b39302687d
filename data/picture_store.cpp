#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <system_error>
#include <type_traits>
#include <utility>

#include <sys/stat.h>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/data/mapped_file.hpp>
#include <wick/data/picture_store.hpp>
#include <wick/data/readers.hpp>

// A cache file holds the pixels, then what was learned of each picture, the arrangement and a
// checksum. That covers the key too, so one comparison shows that the file is whole, current and of
// this version.

namespace wick::data {
namespace {

namespace fs = std::filesystem;

constexpr int cache_version = 3;
static_assert(std::has_unique_object_representations_v<Decoded>);

// Changes when a file is renamed, replaced or edited.
uint64_t key_of_files(std::span<const fs::path> files) {
  Checksum key;
  key.add(std::to_string(cache_version));
  for (const fs::path& file : files) {
    struct stat status{};
    std::error_code ignored;
    stat(file.c_str(), &status);
    const auto written = fs::last_write_time(file, ignored).time_since_epoch().count();
    key.add(fmt::format("{} {} {} {} {}", file.filename().string(), status.st_ino, status.st_size,
                        status.st_ctime, static_cast<int64_t>(written)));
  }
  return key.value();
}

uint64_t seal_of(std::span<const uint8_t> file, uint64_t key) {
  const auto sealed = std::as_bytes(file.first(file.size() - sizeof key));
  return Checksum().add(std::to_string(key)).add(sealed).value();
}

// Loading a file renews its time.
void remove_unused(const fs::path& cache) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::days(30);
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache)) {
    const bool is_old = entry.last_write_time(ignored) < long_ago && !ignored;
    if (is_old && entry.path().extension() == cache_extension) fs::remove(entry, ignored);
  }
}

fs::path unfinished(const fs::path& path) { return cache_file(path.stem().string() + "-part"); }

}  // namespace

PictureStore::PictureStore(const FileTree& tree, const fs::path& folder,
                           std::span<const fs::path> files, const Shape& shape,
                           const LoadOptions& options, const std::string& decoder)
    : shape_(shape) {
  const bool is_large = tree.on_disk() && numel(shape) >= options.cache_from;
  // Scoring a folder is not worth a second copy on the disk.
  const bool is_kept = !options.test_only && options.split_seed;
  if (is_large) {
    // A folder that has moved finds its own file, and one that has changed replaces it.
    struct stat place{};
    stat(folder.c_str(), &place);
    const Framing& framing = options.framing;
    const Band band = framing.band.value_or(Band{0, 0});
    const std::string use = fmt::format(
        "{} {} {} {} {} {} {} {} {}", place.st_ino, Shape(shape.begin() + 1, shape.end()),
        framing.crop.value_or(0), framing.bicubic, band.low, band.high, options.for_random_crops,
        options.split_seed.value_or(0), decoder);
    try {
      if (is_kept) {
        path_ = cache_file(Checksum().add(use).hex());
        key_ = key_of_files(files);
        open_cache();
      } else {
        write_to(bytes_in_memory_or_on_disk({numel(shape)}));
      }
      return;
    } catch (const std::system_error& error) {
      close_cache();
      note_ = fmt::format("The decoded pictures are not cached: {}.", error.what());
      require_memory(
          static_cast<double>(numel(shape)),
          fmt::format("{} Holding {} images of {}×{}", note_, shape[0], shape[2], shape[1]));
    }
  }
  require_memory_for_images(shape);
  write_to(Tensor::empty({numel(shape)}, DType::uint8));
}

void PictureStore::write_to(Tensor bytes) {
  bytes_ = std::move(bytes);
  writable_ = bytes_.mutable_data<uint8_t>();
}

void PictureStore::close_cache() {
  std::error_code ignored;
  if (lock_) fs::remove(unfinished(path_), ignored);
  lock_.reset();
  path_.clear();
}

void PictureStore::open_cache() {
  const size_t size = file_size();
  // The ranks of a cluster job all load at once. One decodes, and the others wait for its file.
  fs::create_directories(path_.parent_path());
  if (!lock_.emplace(path_.string() + ".lock").is_held()) {
    throw std::system_error(ENOLCK, std::generic_category(), path_.string());
  }
  if (fs::exists(path_) && fs::file_size(path_) == size) {
    bytes_ = map_file(path_);
    const auto file = bytes_.data<uint8_t>();
    const uint64_t seal = seal_of(file, key_);
    if (std::memcmp(&file[size - sizeof seal], &seal, sizeof seal) == 0) {
      cached_.resize(shape_[0]);
      std::copy_n(&file[numel(shape_)], cached_.size() * sizeof(Decoded),
                  reinterpret_cast<uint8_t*>(cached_.data()));
      std::error_code ignored;
      fs::last_write_time(path_, fs::file_time_type::clock::now(), ignored);
      return;
    }
  }
  start_file();
}

void PictureStore::start_file() {
  cached_.clear();
  bytes_ = {};
  fs::remove(path_);
  fs::remove(unfinished(path_));
  remove_unused(path_.parent_path());
  write_to(map_new_file(unfinished(path_), file_size()));
}

int64_t PictureStore::file_size() const {
  return numel(shape_) + shape_[0] * sizeof(Decoded) + 2 * sizeof(uint64_t);
}

bool PictureStore::reuse(uint64_t arrangement) {
  const uint8_t* stored = &bytes_.data<uint8_t>()[file_size() - 2 * sizeof arrangement];
  if (std::memcmp(stored, &arrangement, sizeof arrangement) != 0) start_file();
  return !cached_.empty();
}

std::span<uint8_t> PictureStore::pixels(int64_t place) const {
  return writable_.subspan(place * picture_bytes(), picture_bytes());
}

void PictureStore::arrange(std::vector<int64_t> order) {
  std::vector<bool> is_named(shape_[0]);
  for (const int64_t picture : order) is_named[picture] = true;
  for (int64_t picture = 0; picture < shape_[0]; ++picture) {
    if (!is_named[picture]) order.push_back(picture);
  }
  // A permutation is a set of cycles. Each swap along one puts a picture in its place.
  for (int64_t first = 0; first < shape_[0]; ++first) {
    int64_t place = first;
    while (order[place] != first) {
      std::ranges::swap_ranges(pixels(place), pixels(order[place]));
      place = std::exchange(order[place], place);
    }
    order[place] = place;
  }
}

std::string PictureStore::finish(const std::vector<Decoded>& results, uint64_t arrangement) {
  if (path_.empty()) return note_;
  uint8_t* to = &writable_[numel(shape_)];
  to = std::copy_n(reinterpret_cast<const uint8_t*>(results.data()),
                   results.size() * sizeof(Decoded), to);
  std::memcpy(to, &arrangement, sizeof arrangement);
  const uint64_t seal = seal_of(bytes_.data<uint8_t>(), key_);
  std::memcpy(to + sizeof arrangement, &seal, sizeof seal);
  fs::rename(unfinished(path_), path_);
  bytes_ = {};
  bytes_ = map_file(path_);
  return fmt::format("The decoded pictures are kept for next time in {} ({}).", path_.string(),
                     format_bytes(static_cast<double>(bytes_.numel())));
}

Tensor PictureStore::images(int64_t start, int64_t count) const {
  return part_of(bytes_, start * picture_bytes(), {count, shape_[1], shape_[2], shape_[3]});
}

}  // namespace wick::data
