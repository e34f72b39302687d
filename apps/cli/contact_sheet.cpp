#include <algorithm>
#include <cmath>

#include <wick/apps/cli/contact_sheet.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/data/picture.hpp>

namespace wick::apps {

std::string contact_sheet(const Dataset& dataset, int64_t classes, LoaderOptions options) {
  constexpr int64_t gap = 2;
  const int64_t height = dataset.images.size(1);
  const int64_t width = dataset.images.size(2);
  const int64_t channels = dataset.images.size(3);
  const int64_t columns = std::clamp<int64_t>(4096 / width, 1, 16);
  const int64_t rows = std::clamp<int64_t>(8192 / height, 1, std::min<int64_t>(classes, 200));
  const int64_t sheet_width = gap + columns * (width + gap);
  const int64_t sheet_height = gap + rows * (height + gap);
  require_memory(4.0 * static_cast<double>(sheet_height * sheet_width * channels),
                 "the contact sheet");
  std::vector<uint8_t> sheet(sheet_height * sheet_width * channels, 255);

  // The images come through the loader, so that the sheet shows just what training would see.
  options.batch_size = 1;
  const Normalization unchanged{std::vector(channels, 0.0), std::vector(channels, 1.0)};
  DataLoader loader(dataset, unchanged, options);
  std::vector<int64_t> filled(rows);
  const auto labels = dataset.labels.data<int64_t>();
  for (int64_t i = 0; i < dataset.size(); ++i) {
    const int64_t row = labels[i];
    if (row >= rows || filled[row] == columns) continue;
    const int64_t top = gap + row * (height + gap);
    const int64_t left = gap + filled[row]++ * (width + gap);
    loader.seek(i);
    const Tensor image = loader.next().images;
    for (int64_t y = 0; y < height; ++y) {
      std::ranges::transform(image.data<float>().subspan(y * width * channels, width * channels),
                             sheet.begin() + ((top + y) * sheet_width + left) * channels,
                             [](float value) { return std::lround(255 * value); });
    }
  }
  return data::encode_png(sheet, {sheet_width, sheet_height}, channels);
}

}  // namespace wick::apps
