// Reading one picture into a tensor, and writing one.

#include <algorithm>
#include <cmath>
#include <new>

#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/picture.hpp>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace wick {

std::string data::encode_png(std::span<const uint8_t> pixels, Extent extent, int64_t channels) {
  std::string png;
  const auto append = [](void* to, void* bytes, int count) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), count);
  };
  if (stbi_write_png_to_func(append, &png, static_cast<int>(extent.width),
                             static_cast<int>(extent.height), static_cast<int>(channels),
                             pixels.data(), 0) == 0) {
    throw std::bad_alloc();
  }
  return png;
}

Tensor read_picture(const std::filesystem::path& file, int64_t size, int64_t channels) {
  data::check_picture_shape(size == 0 ? 1 : size, channels);
  const std::string bytes = read_file(file, data::max_picture_bytes);
  const data::Extent extent =
      size == 0 ? data::upright_extent(bytes, file.string()) : data::Extent{size, size};
  const Shape shape{extent.height, extent.width, channels};
  require_memory(static_cast<double>(numel(shape)), "holding " + file.string());
  Tensor image = Tensor::empty(shape, DType::uint8);
  data::decode_picture(bytes, file.string(), extent.height, channels, image.mutable_data<uint8_t>(),
                       {.width = extent.width})
      .values.require_shown_by(Band(), file.string());
  return image;
}

void write_picture(const std::filesystem::path& file, const Tensor& image) {
  require(lower_case(file.extension().string()) == ".png",
          "write_picture: the name {} does not end in .png", file.string());
  const int64_t channels = image.dim() == 3 ? image.size(2) : 1;
  require((image.dim() == 2 || image.dim() == 3) && (channels == 1 || channels == 3) &&
              image.numel() > 0 && image.numel() / channels <= data::max_picture_pixels,
          "write_picture: the image is {}, and must be (H, W), (H, W, 1) or (H, W, 3), of 1 to {} "
          "pixels",
          image.shape(), data::max_picture_pixels);
  const bool is_whole = image.dtype() == DType::uint8 || image.dtype() == DType::int64;
  const float white = is_whole ? 255 : 1;
  std::vector<uint8_t> pixels;
  for (const float value : image.to_vector<float>()) {
    // Rounding errors may take a value just beyond the range.
    const float shade = std::round(value * (255 / white));
    require(shade >= 0 && shade <= 255,
            "write_picture: the values must be from 0 to {}, and one is {}", white, value);
    pixels.push_back(static_cast<uint8_t>(shade));
  }
  write_file(file, data::encode_png(pixels, {image.size(1), image.size(0)}, channels));
}

}  // namespace wick
