#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <wick/data/readers.hpp>
#include <wick/models/model_file.hpp>
#include <wick/models/tasks/classification.hpp>

// What runs and weights record of their images: how they were read, and which they were.

namespace wick {

// How a run or its weights read images.
struct ImageReading {
  // Takes its own keys from the metadata of weights, or from a run's DataFacts::reading.
  explicit ImageReading(const Metadata& metadata);

  Metadata settings;  // those keys
  Framing framing;
  data::Conventions conventions;

  // Only a stored run has other values than these.
  ImageBatching batching;
  bool random_crops_reach_sides = true;
  bool scales_arrays = true;
  bool mirrors_any_data = false;
  bool guards_scores = true;  // against copies, and against what the first weights may know
};

// The data that weights were trained on, by content, so that they are never scored on it.
struct TrainedOn {
  TrainedOn() = default;
  explicit TrainedOn(const Metadata& metadata);
  Metadata metadata() const;

  void add(const std::vector<data::Fingerprint>& more);
  bool has_pixels(const data::Fingerprint& picture) const {
    return pictures.contains(picture.pixels >> 24);
  }

  std::set<uint64_t> pictures;  // the leading bits of their pixels' hashes
  std::set<data::Appearance> appearances;
  std::set<std::string> published;     // data sets that were trained on whole, and are not listed
  std::vector<std::string> checksums;  // of whole training sets, the latest last
  std::string held_out;                // stands for the images that validation kept from them
  // The classes of any training whose pictures are not listed, and whether that training drew its
  // test pictures from the same folder.
  std::set<std::string> unlisted_classes;
  bool unlisted_split = false;

  // A folder of pictures that came without a test split, and the seed that split it for training.
  struct Split {
    std::string data;
    uint64_t seed = 0;
  };
  std::optional<Split> split;
};

// The weights of a network that classifies images.
struct ImageWeights : ModelFile {
  // `image_size` serves for a file that records none, unless it is 0.
  explicit ImageWeights(const ModelFile& file, int64_t image_size = 0);

  // Loads data with this network's channels and framing, at its own size unless `size` is given.
  LoadOptions load_options(int64_t size = 0) const;
  bool records_size() const { return metadata.contains("image_size"); }
  // An Error if the weights fit only images of another size than `images` (N, H, W, C).
  void require_takes(const Shape& images) const;
  // How many of `images` to evaluate at a time. An Error if not even one will fit.
  int64_t evaluation_batch(const Shape& images) const;

  std::optional<Normalization> normalization;
  ImageReading reading;
  TrainedOn trained_on;  // empty if the file does not say
};

// Adds the statistics that the user gave, if any, to a file that has none.
void supply_normalization(ModelFile& file, const Normalization& given);

// In migrations.cpp: what the metadata of stored weights, and a stored run's reading, mean today.
void migrate_image_weights(ModelFile& file);
// Nothing for a run that needs no migration.
std::optional<ImageReading> migrate_reading(const Metadata& stored, const ImageWeights* init);
bool keeps_patches_inside(const Metadata& framing);

}  // namespace wick
