#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <wick/core/support/files.hpp>
#include <wick/data/picture.hpp>

namespace wick::data {

// Holds the decoded pictures of a data set: in memory or, for a large folder, in a file in wick's
// cache. A later load finds that file, unless a picture has changed or the file is damaged.
class PictureStore {
 public:
  // `shape` is (files, H, W, C). `decoder` names the conventions.
  PictureStore(const FileTree& tree, const std::filesystem::path& folder,
               std::span<const std::filesystem::path> files, const Shape& shape,
               const LoadOptions& options, const std::string& decoder);
  ~PictureStore() { close_cache(); }

  // What an earlier load learned of each file. If this is empty, the pictures are yet to be
  // decoded.
  const std::vector<Decoded>& cached() const { return cached_; }
  // Whether that load gave `finish` this arrangement. If not, the cache is emptied.
  bool reuse(uint64_t arrangement);

  std::span<uint8_t> pixels(int64_t place) const;
  // Moves picture order[i] to place i, in place. `order` need not name every picture.
  void arrange(std::vector<int64_t> order);
  // Ends the changes. `arrangement` stands for whatever else has decided the pixels and their
  // order. Returns a sentence about the cache, if there is something to say.
  std::string finish(const std::vector<Decoded>& results, uint64_t arrangement);

  Tensor images(int64_t start, int64_t count) const;

 private:
  void write_to(Tensor bytes);
  void open_cache();
  void start_file();
  void close_cache();
  int64_t file_size() const;
  int64_t picture_bytes() const { return shape_[1] * shape_[2] * shape_[3]; }

  Shape shape_;
  Tensor bytes_;
  std::span<uint8_t> writable_;  // all of them, until the changes end
  std::filesystem::path path_;   // empty unless the pictures are cached
  uint64_t key_ = 0;
  std::optional<FileLock> lock_;
  std::vector<Decoded> cached_;
  std::string note_;
};

}  // namespace wick::data
