#include <nlohmann/json.hpp>

#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/readers.hpp>
#include <wick/models/images/leaks.hpp>
#include <wick/models/tasks/classification.hpp>

namespace wick {
namespace {

std::string data_checksum(const DataSplits& data, bool with_names) {
  Checksum checksum;
  for (const Dataset& split : {data.train, data.test}) {
    checksum.add(std::as_bytes(split.images.data<uint8_t>()));
    checksum.add(std::as_bytes(split.labels.data<int64_t>()));
  }
  // Renamed folders give the same pixels and labels, and another model.
  using nlohmann::json;
  if (with_names)
    checksum.add(json(data.classes).dump(-1, ' ', false, json::error_handler_t::replace));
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
  if (request.init != nullptr) request.init->require_takes(shape);
}

}  // namespace

TaskData load_images(const DataRequest& request) {
  const DataChoice& choice = request.choice;
  const ModelFile* init = request.init;
  Metadata stored = request.stored.reading;
  const bool is_first_release = stored["skip_lone_image"] == "false";
  const ImageBatching batching = {stored["resized_crop"] != "false", !is_first_release};

  LoadOptions options = init != nullptr ? init->load_options() : LoadOptions();
  if (init == nullptr) options.image_size = default_image_size(request.model);
  if (choice.image_size > 0) options.image_size = choice.image_size;
  options.split_seed = choice.split_seed;
  options.on_progress = request.on_progress;
  options.rules = stored["data_rules"] == "1" ? 1 : latest_data_rules;
  // Under another split, images that these weights were trained on could become test images.
  if (init != nullptr && init->split && init->split->data == data::name_of(choice.data)) {
    options.rules = std::min(options.rules, init->trained_on.data_rules);
  }
  const Framing framing = options.framing;
  options.framing.whole =
      options.rules > 1 && batching.resizes_crops(request.recipe, options.image_size);

  DataSplits data = load_data(choice.data, options);
  for (const std::string& line : data.notes) request.on_note(line);
  const bool has_named_folders = options.rules > 1 && !data.test_fingerprints.empty();
  TrainedOn trained_on;
  if (init != nullptr) {
    trained_on = init->trained_on;
    if (!request.chose_split_seed && !is_first_release &&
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

  TaskData loaded;
  loaded.name = data.name;
  loaded.classes = data.classes;
  loaded.safe_to_mirror = data.safe_to_mirror || is_first_release;
  const Shape& shape = data.train.images.shape();
  loaded.facts = {.data_checksum = data_checksum(data, has_named_folders),
                  .content = "",
                  .input_shape = {shape[1], shape[2], shape[3]},
                  .outputs = std::ssize(data.classes),
                  .reading = request.stored.reading};

  trained_on.data_rules = options.rules;
  trained_on.held_out.clear();
  trained_on.data.push_back(Checksum().add(std::as_bytes(data.train.images.data<uint8_t>())).hex());
  for (const uint64_t picture : data.train_fingerprints) trained_on.add_picture(picture);
  if (choice.limit > 0) data.train = data.train.slice(0, choice.limit);
  if (choice.test_limit > 0) data.test = data.test.slice(0, choice.test_limit);

  const Normalization normalization =
      init != nullptr && init->normalization ? *init->normalization : data.normalization;
  if (const int64_t count = request.held_out_of(data.train.size()); count > 0) {
    loaded.validation =
        image_examples(hold_out(data, count, init, trained_on, !is_first_release), normalization);
  }
  loaded.train = image_examples(data.train, normalization, batching);
  loaded.test = image_examples(data.test, normalization);
  loaded.metadata = describe_images(data, normalization, trained_on, framing);
  return loaded;
}

}  // namespace wick
