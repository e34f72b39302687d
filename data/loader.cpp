#include <algorithm>

#include <wick/core/kernels/gpu_images.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/data/loader.hpp>

namespace wick {

DataLoader::DataLoader(const Dataset& dataset, const Normalization& normalization,
                       const LoaderOptions& options)
    : options_(options) {
  const Tensor& images = dataset.images;
  const Tensor& labels = dataset.labels;
  require(images.dim() == 4 && images.dtype() == DType::uint8 && images.numel() > 0,
          "DataLoader: the images are {} of {}, and must be (N, H, W, C) of uint8, not empty",
          images.shape(), to_string(images.dtype()));
  require(labels.shape() == Shape{images.size(0)} && labels.dtype() == DType::int64,
          "DataLoader: the labels are {} of {}, and must be [{}] of int64", labels.shape(),
          to_string(labels.dtype()), images.size(0));
  require(std::ssize(normalization.mean) == images.size(3) &&
              std::ssize(normalization.std) == images.size(3) &&
              std::ranges::all_of(normalization.std, [](double each) { return each > 0; }),
          "DataLoader: mean {} and std {} do not fit images of {} channels", normalization.mean,
          normalization.std, images.size(3));
  require(options.batch_size > 0, "the batch size must be positive, not {}", options.batch_size);
  require(options.cutout >= 0 && options.cutout <= std::min(images.size(1), images.size(2)),
          "a cutout of {} pixels does not fit in images of {}×{}", options.cutout, images.size(2),
          images.size(1));

  options_.batch_size = std::min(options.batch_size, dataset.size());
  const bool is_there = images.device() == options.device || options.device.is_cpu();
  dataset_ = {images.to(is_there ? options.device : Device::cpu()), labels.to(options.device)};
  images_ = is_there ? std::make_shared<kernels::View>(view(dataset_.images))
                     : kernels::images_for_gpu(options.device, view(dataset_.images),
                                               dataset_.images.state().storage->version());
  if (dataset.aspects.defined()) {
    require(dataset.aspects.shape() == labels.shape(), "DataLoader: the aspects are {}, not {}",
            dataset.aspects.shape(), labels.shape());
    dataset_.aspects = dataset.aspects.to(DType::float32).to(options.device);
  }
  mean_ = Tensor::from(normalization.mean).to(DType::float32).to(options.device);
  std_ = Tensor::from(normalization.std).to(DType::float32).to(options.device);
  position_ = Tensor::zeros({}, DType::int64, options.device);
}

int64_t DataLoader::steps_per_epoch() const {
  return (dataset_.size() + options_.batch_size - 1) / options_.batch_size;
}

int64_t DataLoader::batch_size_at(int64_t step) const {
  const int64_t drawn = step % steps_per_epoch() * options_.batch_size;
  return std::min(options_.batch_size, dataset_.size() - drawn);
}

void DataLoader::seek(int64_t step) {
  require(step >= 0, "DataLoader: there is no step {}", step);
  const int64_t position =
      step / steps_per_epoch() * dataset_.size() + step % steps_per_epoch() * options_.batch_size;
  position_.fill_(static_cast<double>(position));
  step_ = step;
}

DataLoader::Iterator DataLoader::begin() {
  const int64_t steps = steps_per_epoch();
  seek((step_ + steps - 1) / steps * steps);
  return Iterator(*this);
}

Batch DataLoader::next() {
  const int64_t crop_padding = options_.mild ? 2 : 4;
  Shape shape = dataset_.images.shape();
  shape[0] = batch_size_at(step_++);
  Batch batch = {Tensor::empty(shape, DType::float32, options_.device),
                 Tensor::empty({shape[0]}, DType::int64, options_.device)};
  const kernels::BatchSource source = {
      .images = *images_,
      .labels = view(dataset_.labels),
      .mean = view(mean_),
      .std = view(std_),
      .position = mutable_view(position_),
      .sampling = {options_.seed, options_.shuffle, options_.crop ? crop_padding : 0,
                   options_.mirror, options_.resized_crop, options_.cutout, options_.mild},
      .aspects = view(dataset_.aspects)};
  launch<&Backend::draw_batch>(position_.device(), source, view(batch.images), view(batch.labels));
  return batch;
}

}  // namespace wick
