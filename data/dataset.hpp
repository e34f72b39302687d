#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <wick/core/tensor.hpp>

namespace wick {

// Labelled images in memory.
struct Dataset {
  Tensor images;  // (N, H, W, C) of uint8
  Tensor labels;  // (N) of int64
  // (N) of float32, or undefined. Where whole pictures were squeezed into squares, this is each
  // one's width over its height. A DataLoader undoes the squeeze.
  Tensor aspects = {};

  int64_t size() const { return labels.size(0); }
  // Images start, …, stop − 1, or as many of them as there are.
  Dataset slice(int64_t start, int64_t stop) const;
  // A copy of these images, in this order.
  Dataset select(std::span<const int64_t> indices) const;
};

// Per channel, of pixels scaled to [0, 1]. A network sees (pixel − mean) / std.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> std;
};

// The 16-bit values that become black and white.
struct Band {
  int64_t low = 0, high = UINT16_MAX;

  bool operator==(const Band&) const = default;
};

// How a picture becomes a network's input.
struct Framing {
  // The share of its shorter side that is kept, as a square at its centre. Without this, all of the
  // picture is squeezed to the input's shape.
  std::optional<double> crop = {};
  bool bicubic = false;           // or else bilinear
  int64_t width = 0;              // of an input that is no square, and is never cropped
  std::optional<Band> band = {};  // without this, a data set gets one that suits its values

  int64_t width_at(int64_t height) const { return width > 0 ? width : height; }
};

struct DataSplits {
  std::string name;  // "cifar10", "fashion-mnist", or the file or folder's name
  Dataset train;
  Dataset test;
  std::vector<std::string> classes;
  Normalization normalization;         // of the training images, or without any, of the test images
  std::optional<uint64_t> split_seed;  // set if the test images were drawn from a single tree
  std::vector<std::string> notes;      // what was decided or passed over, to tell the user
  // True only of published data sets whose classes are known to have no left and right.
  bool safe_to_mirror = false;
  Framing framing = {};  // with the band, if one was chosen
};

struct LoadOptions {
  int64_t image_size = 0;  // 0 means 32 for picture files, and as stored for arrays such as CIFAR's
  // For a folder that comes without a test split. Without a seed, every picture is a test image.
  std::optional<uint64_t> split_seed = 0;
  int64_t channels = 0;    // 1 for grey or 3 for colour; 0 means as stored, and colour for pictures
  bool test_only = false;  // saves decoding a folder's training pictures
  // Called after each picture of a folder, by one thread at a time.
  std::function<void(int64_t done, int64_t total)> on_progress = nullptr;
  Framing framing = {};
  // Leaves the framing's crop out for training pictures, so that random crops can reach their
  // sides.
  bool for_random_crops = false;
  // A folder whose pictures take this many bytes is decoded once, into a file in wick's cache.
  int64_t cache_from = 256 << 20;
};

// `source` is a data set's name, or a path whose format is recognised. Every label is checked.
DataSplits load_data(const std::string& source, const LoadOptions& options = {});

// A picture as a viewer shows it, as (H, W, channels) of uint8. With a `size`, it is scaled to
// size × size as load_data would scale it.
Tensor read_picture(const std::filesystem::path& file, int64_t size = 0, int64_t channels = 3);
// Writes a .png file. `image` is (H, W), (H, W, 1) or (H, W, 3), of uint8 or of floats from 0 to 1.
void write_picture(const std::filesystem::path& file, const Tensor& image);

}  // namespace wick
