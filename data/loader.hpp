#pragma once

#include <cstdint>
#include <iterator>
#include <memory>

#include <wick/data/dataset.hpp>

namespace wick {

namespace kernels {
struct View;
}

struct LoaderOptions {
  int64_t batch_size = 128;
  bool shuffle = false;  // anew each epoch
  bool crop = false;     // pad 4 black pixels, then crop at random
  bool mirror = false;   // half the images, left to right
  uint64_t seed = 0;
  Device device = {};
  bool resized_crop = false;  // a random part of each image, scaled up to the whole
  int64_t cutout = 0;         // the side of a random square that is set to the mean
  // For short runs: a crop pads 2 pixels by reflection, and mirroring alternates by epoch.
  bool mild = false;
};

struct Batch {
  Tensor images;  // (N, H, W, C) of float32, normalised
  Tensor labels;  // (N) of int64
};

// Serves a data set in batches, epoch after epoch. An epoch's last batch holds what is left over.
// A batch depends on the seed and the step alone. On a GPU, loaders of the same images share one
// copy of them, and images that do not fit there are fetched batch by batch.
class DataLoader {
 public:
  DataLoader(const Dataset& dataset, const Normalization& normalization,
             const LoaderOptions& options = {});

  int64_t steps_per_epoch() const;
  // The number of images in the batch of `step`, counted from 0 over all epochs.
  int64_t batch_size_at(int64_t step) const;

  Batch next();
  // Makes the batch of `step` the next one.
  void seek(int64_t step);

  // `for (const Batch& batch : loader)` serves a whole epoch: the next that has not begun.
  class Iterator {
   public:
    explicit Iterator(DataLoader& loader)
        : loader_(&loader), left_(loader.steps_per_epoch()), batch_(loader.next()) {}
    Batch& operator*() { return batch_; }
    void operator++() { batch_ = --left_ > 0 ? loader_->next() : Batch(); }
    bool operator==(std::default_sentinel_t) const { return left_ == 0; }

   private:
    DataLoader* loader_;
    int64_t left_;
    Batch batch_;
  };
  Iterator begin();
  static std::default_sentinel_t end() { return {}; }

 private:
  Dataset dataset_;
  std::shared_ptr<const kernels::View> images_;  // as the device reads them
  LoaderOptions options_;
  Tensor mean_, std_;
  Tensor position_;  // on the device, where a replayed GPU step can advance it
  int64_t step_ = 0;
};

}  // namespace wick
