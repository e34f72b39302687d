#include <algorithm>
#include <optional>
#include <utility>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/readers.hpp>
#include <wick/models/images/leaks.hpp>
#include <wick/models/metadata.hpp>

namespace wick {
namespace {

// Renamed classes give the same pixels and labels, and another model. Names that wick itself
// supplied for arrays say nothing more.
bool has_own_names(const data::LoadedData& data, const data::Conventions& conventions) {
  if (!data.is_arrays()) return conventions.checks_files;
  const auto is_usual = [&](const data::PublishedData& published) {
    return published.classes.empty() ? data.published == &published
                                     : data.classes == published.classes;
  };
  return conventions.judges_content && std::ranges::none_of(data::catalog(), is_usual) &&
         data.classes != data::numbered_classes(std::ssize(data.classes));
}

std::string data_checksum(const data::LoadedData& data, const data::Conventions& conventions) {
  Checksum checksum;
  for (const Dataset& split : {data.train, data.test}) {
    checksum.add(std::as_bytes(split.images.data<uint8_t>()));
    checksum.add(std::as_bytes(split.labels.data<int64_t>()));
  }
  if (has_own_names(data, conventions)) checksum.add(to_metadata(data.classes));
  return checksum.add(std::to_string(data.classes.size())).hex();
}

void require_trainable(const DataSplits& data, const std::string& source) {
  require(data.classes.size() > 1, "{} has only the class '{}', and training needs two or more",
          source, data.classes[0]);
  require(data.test.size() > 0,
          "{} has no test images, as no class has two different pictures. Add pictures", source);
}

void require_room_for(int64_t cutout, const Shape& shape) {
  require(cutout <= std::min(shape[1], shape[2]), "--cutout {} does not fit in images of {}×{}",
          cutout, shape[2], shape[1]);
  require(cutout < std::max(shape[1], shape[2]),
          "--cutout {} would leave nothing of images of {}×{}", cutout, shape[2], shape[1]);
}

// Work that goes on keeps its reading. A family that joins a study has no checksum yet, and is new.
std::optional<ImageReading> stored_reading(const DataFacts& stored, const ImageWeights* init) {
  if (auto migrated = migrate_reading(stored.reading, init)) return migrated;
  if (stored.data_checksum.empty()) return std::nullopt;
  return ImageReading(stored.reading);
}

// New work reads its images as the first weights' were read.
ImageReading new_reading(const DataRequest& request, const ImageWeights* init) {
  if (init == nullptr) return ImageReading(Metadata());
  Metadata settings = init->reading.settings;
  // On their own folder, another decoder could draw test pictures that they were trained on.
  const auto& split = init->trained_on.split;
  if (!split || split->data != data::name_of(request.choice.data)) settings.erase("decoder");
  return ImageReading(settings);
}

LoadOptions options_for(const DataRequest& request, const ImageReading& reading,
                        const ImageWeights* init) {
  const int64_t size = request.choice.image_size;
  LoadOptions options = init != nullptr ? init->load_options(size) : LoadOptions();
  if (init == nullptr) options.image_size = size > 0 ? size : default_image_size(request.model);
  const int64_t width = reading.scales_arrays ? options.framing.width : 0;
  options.framing = reading.framing;
  options.framing.width = width;
  options.split_seed = request.choice.split_seed;
  options.on_progress = request.on_progress;
  options.for_random_crops = reading.random_crops_reach_sides &&
                             reading.batching.resizes_crops(request.recipe, options.image_size);
  return options;
}

// Adds this training set, of which `data` holds what the limit has left.
void record_training(TrainedOn& trained_on, const data::LoadedData& data,
                     const ImageReading& reading) {
  trained_on.held_out.clear();
  trained_on.split.reset();
  if (data.split_seed) trained_on.split = {data.name, *data.split_seed};
  trained_on.add(data.train_fingerprints);
  if (!data.is_arrays() || !reading.scales_arrays) return;
  if (data.published != nullptr && data.train.size() == data.published->train_images) {
    trained_on.published.insert(data.published->name);
  } else {
    trained_on.add(data::fingerprints_of(data.train));
  }
}

// Arrays keep their split, as they may be a benchmark's, so the user is told what that costs.
void warn_of_repeats(const DataSplits& data, const TrainedOn& trained_on, const OnNote& on_note) {
  const auto repeats = std::ranges::count_if(
      data::fingerprints_of(data.test),
      [&](const data::Fingerprint& image) { return trained_on.has_pixels(image); });
  if (repeats == 0) return;
  on_note(fmt::format(
      "warning: {} of the {} test images are training images too, which raises the score.", repeats,
      data.test.size()));
}

}  // namespace

TaskData load_images(const DataRequest& request) {
  const DataChoice& choice = request.choice;
  std::optional<ImageWeights> weights;
  const ImageWeights* init = request.init != nullptr ? &weights.emplace(*request.init) : nullptr;
  const std::optional<ImageReading> stored = stored_reading(request.stored, init);
  ImageReading reading = stored ? *stored : new_reading(request, init);
  const data::Conventions& conventions = reading.conventions;
  const LoadOptions options = options_for(request, reading, init);
  const bool goes_on = !request.stored.reading.empty();

  data::LoadedData data =
      data::load(choice.data, options, {conventions, request.manifest, goes_on});
  for (const std::string& line : std::exchange(data.notes, {})) request.on_note(line);
  require_trainable(data, choice.data);
  if (const auto band = data.framing.band) {
    reading.settings["band"] = to_metadata({band->low, band->high});
  }

  TrainedOn trained_on;
  Seen seen;
  if (init != nullptr) {
    trained_on = init->trained_on;
    if (!request.chose_split_seed && reading.guards_scores &&
        require_no_unlisted_leak(data, *init, fmt::format("--split-seed {}", choice.split_seed))) {
      trained_on.unlisted_split = false;
    }
    seen = find_seen(data, *init, conventions, request.on_note);
    add_copies(seen, data);
    drop_seen_tests(data, seen, *init, request.on_note);
  }
  const std::string checksum = data_checksum(data, conventions);
  trained_on.checksums.push_back(training_checksum(data));

  if (choice.limit > 0) data.train = data.train.slice(0, choice.limit);
  if (choice.test_limit > 0) data.test = data.test.slice(0, choice.test_limit);
  record_training(trained_on, data, reading);
  if (data.is_arrays() && data.published == nullptr)
    warn_of_repeats(data, trained_on, request.on_note);
  if (reading.scales_arrays &&
      (choice.image_size > 0 || (init != nullptr && init->records_size()))) {
    data::scale_arrays(data, options, conventions);
    for (const std::string& line : data.notes) request.on_note(line);
  }
  const Shape shape = data.train.images.shape();
  require_room_for(request.recipe.cutout, shape);
  if (init != nullptr) init->require_takes(shape);

  TaskData loaded;
  const Normalization normalization =
      init != nullptr && init->normalization ? *init->normalization : data.normalization;
  if (const int64_t count = request.held_out_of(data.train.size()); count > 0) {
    loaded.validation =
        image_examples(hold_out(data, count, reading, init, seen, trained_on), normalization);
  }
  ImageBatching batching = reading.batching;
  batching.mild = family_of(request.model).augments_mildly;
  loaded.train = image_examples(data.train, normalization, batching);
  loaded.test = image_examples(data.test, normalization);
  loaded.facts = {.data_checksum = checksum,
                  .content = fmt::format("{:016x}", data.content),
                  .input_shape = {shape[1], shape[2], shape[3]},
                  .outputs = std::ssize(data.classes),
                  .reading = stored ? request.stored.reading : reading.settings};
  loaded.name = data.name;
  loaded.classes = data.classes;
  loaded.safe_to_mirror = data.safe_to_mirror || reading.mirrors_any_data;
  loaded.manifest = data.manifest;
  loaded.metadata = trained_on.metadata();
  loaded.metadata.insert(reading.settings.begin(), reading.settings.end());
  loaded.metadata.insert({{"mean", to_metadata(normalization.mean)},
                          {"std", to_metadata(normalization.std)},
                          {"classes", to_metadata(data.classes)}});
  return loaded;
}

}  // namespace wick
