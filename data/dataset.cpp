#include <algorithm>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/data/dataset.hpp>
#include <wick/data/readers.hpp>

namespace wick {

Dataset Dataset::slice(int64_t start, int64_t stop) const {
  require(0 <= start && start <= stop, "cannot take images {} to {} of a data set", start, stop);
  start = std::min(start, size());
  stop = std::min(stop, size());
  if (stop - start == size()) return *this;

  Shape shape = images.shape();
  shape[0] = stop - start;
  const int64_t image_bytes = images.numel() / size();
  Dataset part = data::allocate_dataset(shape);
  std::ranges::copy(images.data<uint8_t>().subspan(start * image_bytes, part.images.numel()),
                    part.images.mutable_data<uint8_t>().begin());
  std::ranges::copy(labels.data<int64_t>().subspan(start, part.size()),
                    part.labels.mutable_data<int64_t>().begin());
  return part;
}

void data::require_memory_for_images(const Shape& shape) {
  require(shape.size() == 4, "a data set's images are (N, H, W, C), not {}", shape);
  const auto image_bytes = static_cast<double>(shape[1] * shape[2] * shape[3]);
  require_memory(static_cast<double>(shape[0]) * (image_bytes + sizeof(int64_t)),
                 fmt::format("holding {} images of {}×{}", shape[0], shape[2], shape[1]));
}

Dataset data::allocate_dataset(const Shape& shape) {
  require_memory_for_images(shape);
  return {Tensor::empty(shape, DType::uint8), Tensor::empty({shape[0]}, DType::int64)};
}

}  // namespace wick
