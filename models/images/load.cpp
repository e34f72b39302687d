#include <algorithm>
#include <optional>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/readers.hpp>
#include <wick/models/images/leaks.hpp>
#include <wick/models/metadata.hpp>

namespace wick {
namespace {

std::string data_checksum(const DataSplits& data, bool with_names) {
  Checksum checksum;
  for (const Dataset& split : {data.train, data.test}) {
    checksum.add(std::as_bytes(split.images.data<uint8_t>()));
    checksum.add(std::as_bytes(split.labels.data<int64_t>()));
  }
  // Renamed folders give the same pixels and labels, and another model.
  if (with_names) checksum.add(to_metadata(data.classes));
  return checksum.add(std::to_string(data.classes.size())).hex();
}

void check_shape(const DataRequest& request, const DataSplits& data) {
  const Shape& shape = data.train.images.shape();
  const int64_t size = request.choice.image_size;
  const int64_t cutout = request.recipe.cutout;
  require(size == 0 || (shape[1] == size && shape[2] == size),
          "--image-size is for folders of pictures, and {} holds {}×{} images", data.name, shape[1],
          shape[2]);
  require(cutout <= std::min(shape[1], shape[2]), "--cutout {} does not fit in images of {}×{}",
          cutout, shape[2], shape[1]);
  require(cutout < std::max(shape[1], shape[2]),
          "--cutout {} would leave nothing of images of {}×{}", cutout, shape[2], shape[1]);
}

// New work reads its images as the first weights' were read.
ImageReading choose_reading(const DataRequest& request, const ImageWeights* init) {
  if (!request.stored.reading.empty()) return reading_of_stored_run(request.stored.reading, init);
  if (init == nullptr) return ImageReading(Metadata());
  Metadata settings = init->reading.settings;
  // On their own folder, another decoder could draw test pictures that they were trained on.
  const auto& split = init->trained_on.split;
  if (!split || split->data != data::name_of(request.choice.data)) settings.erase("decoder");
  return ImageReading(settings);
}

}  // namespace

TaskData load_images(const DataRequest& request) {
  const DataChoice& choice = request.choice;
  std::optional<ImageWeights> weights;
  const ImageWeights* init = request.init != nullptr ? &weights.emplace(*request.init) : nullptr;
  const ImageReading reading = choose_reading(request, init);

  LoadOptions options = init != nullptr ? init->load_options() : LoadOptions();
  if (init == nullptr) options.image_size = default_image_size(request.model);
  if (choice.image_size > 0) options.image_size = choice.image_size;
  options.split_seed = choice.split_seed;
  options.on_progress = request.on_progress;
  options.framing = reading.framing;
  options.for_random_crops = reading.random_crops_reach_sides &&
                             reading.batching.resizes_crops(request.recipe, options.image_size);

  data::LoadedData data = data::load(choice.data, options, {reading.conventions, request.manifest});
  for (const std::string& line : data.notes) request.on_note(line);
  const bool has_named_folders = reading.conventions.checks_files && !data.manifest.empty();
  TrainedOn trained_on;
  if (init != nullptr) {
    trained_on = init->trained_on;
    if (!request.chose_split_seed && reading.guards_scores &&
        require_no_unlisted_leak(data, *init, "--split-seed 0")) {
      trained_on.unlisted_split = false;
    }
    drop_trained_pictures(data, *init, request.on_note);
  }
  require(data.train.labels.defined() && data.train.size() > 0, "{} has no training images",
          choice.data);
  require(data.test.labels.defined() && data.test.size() > 0, "{} has no test images", choice.data);
  require(data.classes.size() > 1, "{} has only the class '{}', and training needs two or more",
          choice.data, data.classes[0]);
  check_shape(request, data);
  if (init != nullptr) init->require_takes(data.train.images.shape());

  TaskData loaded;
  loaded.name = data.name;
  loaded.classes = data.classes;
  loaded.safe_to_mirror = data.safe_to_mirror || reading.mirrors_any_data;
  const Shape& shape = data.train.images.shape();
  loaded.facts = {
      .data_checksum = data_checksum(data, has_named_folders),
      .content = "",
      .input_shape = {shape[1], shape[2], shape[3]},
      .outputs = std::ssize(data.classes),
      .reading = request.stored.reading.empty() ? reading.settings : request.stored.reading};
  loaded.manifest = data.manifest;

  trained_on.split.reset();
  if (data.split_seed) trained_on.split = {data.name, *data.split_seed};
  trained_on.held_out.clear();
  trained_on.data.push_back(Checksum().add(std::as_bytes(data.train.images.data<uint8_t>())).hex());
  for (const uint64_t picture : data.train_fingerprints) trained_on.add_picture(picture);
  if (choice.limit > 0) data.train = data.train.slice(0, choice.limit);
  if (choice.test_limit > 0) data.test = data.test.slice(0, choice.test_limit);

  const Normalization normalization =
      init != nullptr && init->normalization ? *init->normalization : data.normalization;
  if (const int64_t count = request.held_out_of(data.train.size()); count > 0) {
    loaded.validation = image_examples(
        hold_out(data, count, init, trained_on, reading.guards_scores), normalization);
  }
  loaded.train = image_examples(data.train, normalization, reading.batching);
  loaded.test = image_examples(data.test, normalization);
  loaded.metadata = trained_on.metadata();
  loaded.metadata.insert(reading.settings.begin(), reading.settings.end());
  loaded.metadata.insert({{"mean", to_metadata(normalization.mean)},
                          {"std", to_metadata(normalization.std)},
                          {"classes", to_metadata(data.classes)}});
  return loaded;
}

}  // namespace wick
