#include <algorithm>
#include <filesystem>
#include <numeric>

#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/autograd.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/data/limits.hpp>
#include <wick/data/loader.hpp>
#include <wick/data/picture.hpp>
#include <wick/data/readers.hpp>

namespace wick::apps {
namespace {

namespace fs = std::filesystem;

struct PredictOptions {
  std::vector<std::string> pictures;
  WeightsFlags weights;
  int64_t top = 3;
  std::string data;
  int64_t image_size = 0;
};

struct Prediction {
  fs::path file;
  std::vector<std::pair<std::string, double>> probabilities;  // the likeliest class first
};

// Takes from the data set what the weights' metadata lacks.
void complete(ImageWeights& file, const std::string& source, int64_t& size) {
  require(
      file.normalization || !source.empty(),
      "{} does not name the mean and std that it was trained with. Give --mean and --std, or its "
      "training data with --data.",
      file.path.string());
  if (!file.normalization || (file.classes.empty() && !source.empty())) {
    const DataSplits data = load_and_tell(source, file.load_options(), file.reading.conventions);
    if (!file.normalization) file.normalization = data.normalization;
    if (file.classes.empty()) {
      require(std::ssize(data.classes) == file.options.classes, "{} has {} classes, but {} has {}",
              file.path.string(), file.options.classes, source, data.classes.size());
      file.classes = data.classes;
      if (!file.records_size()) size = data.test.images.size(1);
    }
  }
  if (file.classes.empty()) file.classes = data::numbered_classes(file.options.classes);
}

// A file that is named outright is tried whatever its extension.
std::vector<fs::path> find_pictures(const std::vector<std::string>& arguments) {
  std::vector<fs::path> pictures;
  for (const std::string& argument : arguments) {
    if (std::error_code ignored; !fs::is_directory(argument, ignored)) {
      pictures.emplace_back(argument);
      continue;
    }
    const size_t before = pictures.size();
    for (const fs::path& file : data::FileTree().files_below(argument)) {
      if (data::is_picture_name(file)) {
        pictures.push_back(file);
      } else {
        note(printable("Left out, as not a picture: " + file.string()));
      }
    }
    require(pictures.size() > before, "the folder {} holds no pictures", argument);
  }
  return pictures;
}

Prediction rank(const fs::path& file, std::span<const double> probabilities,
                const std::vector<std::string>& classes, int64_t top) {
  std::vector<size_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t c) { return probabilities[c]; });
  order.resize(std::min<size_t>(top, order.size()));
  Prediction prediction{file, {}};
  for (const size_t c : order) prediction.probabilities.emplace_back(classes[c], probabilities[c]);
  return prediction;
}

// Decodes a batch at a time, so that memory does not grow with the folder.
std::vector<Prediction> classify(const ImageWeights& file, std::span<const fs::path> pictures,
                                 const LoadOptions& load, int64_t top, Device device,
                                 std::vector<std::string>& failures) {
  const int64_t size = load.image_size;
  const int64_t width = load.framing.width_at(size);
  const int64_t channels = load.channels;
  data::check_picture_shape(size, channels, load.framing);
  const auto network = file.network();
  network->to(device);
  const size_t batch_size = file.evaluation_batch({1, size, width, channels});

  const NoGrad no_grad;
  Progress progress(terminal(), "predict", std::ssize(pictures));
  std::vector<Prediction> predictions;
  for (size_t start = 0; start < pictures.size(); start += batch_size) {
    const auto batch = pictures.subspan(start, std::min(batch_size, pictures.size() - start));
    const int64_t count = std::ssize(batch);
    Dataset images{Tensor::zeros({count, size, width, channels}, DType::uint8),
                   Tensor::zeros({count}, DType::int64)};
    const std::span<uint8_t> pixels = images.images.mutable_data<uint8_t>();
    const auto reasons = data::decode_each(count, [&](int64_t i) {
      const std::string name = batch[i].string();
      data::decode_picture(read_file(name, data::max_picture_bytes), name, size, channels,
                           pixels.subspan(i * size * width * channels), load.framing,
                           file.reading.conventions)
          .values.require_shown_by(*load.framing.band, name);
    });
    DataLoader loader(images, file.normalization.value(), {.batch_size = count, .device = device});
    const auto probabilities = softmax((*network)(loader.next().images)).to_vector<double>();
    for (int64_t i = 0; i < count; ++i) {
      if (reasons[i].empty()) {
        const auto row = std::span(probabilities).subspan(i * file.classes.size());
        predictions.push_back(rank(batch[i], row, file.classes, top));
      } else {
        failures.push_back(reasons[i]);
      }
    }
    progress.update(static_cast<int64_t>(start) + count);
  }
  return predictions;
}

void print_text(const std::vector<Prediction>& predictions) {
  for (const auto& [file, probabilities] : predictions) {
    std::vector<std::string> parts;
    parts.reserve(probabilities.size());
    for (const auto& [name, p] : probabilities)
      parts.push_back(fmt::format("{} {:.1f}%", name, 100 * p));
    fmt::print("{}\n", printable(fmt::format("{}: {}", file.string(), fmt::join(parts, ", "))));
  }
}

Json predictions_json(const std::vector<Prediction>& predictions) {
  std::vector<Json> rows;
  rows.reserve(predictions.size());
  for (const auto& [file, probabilities] : predictions) {
    // Adding the classes one by one would search the object for each.
    const Json::object_t by_class(probabilities.begin(), probabilities.end());
    rows.push_back(Json::object(
        {{"file", file.string()}, {"class", probabilities[0].first}, {"probabilities", by_class}}));
  }
  return rows;
}

void predict(const PredictOptions& options, const Command& command) {
  const ModelFile opened = options.weights.open();
  require(!opened.is_language_model(),
          "{} is a language model, and predict classifies pictures. To continue a text: wick "
          "generate --weights {}",
          opened.path.string(), shell_quote(options.weights.path));
  ImageWeights file(opened, options.image_size);
  int64_t size = 0;
  complete(file, options.data, size);
  if (options.image_size > 0) size = options.image_size;

  const int64_t top =
      command.json() && !command.given("--top") ? file.options.classes : options.top;
  std::vector<std::string> failures;
  const auto predictions = classify(file, find_pictures(options.pictures), file.load_options(size),
                                    top, command.device(), failures);
  // One bad picture does not cost the others their results.
  if (command.json()) {
    print_json(predictions_json(predictions));
  } else {
    print_text(predictions);
  }
  if (!failures.empty()) throw Error(fmt::format("{}", fmt::join(failures, "\n")));
}

}  // namespace

void declare_predict(Command& command) {
  command.describe("Name the likeliest classes of pictures",
                   "wick predict --weights run/model.safetensors photo.jpg holiday/");
  auto& options = command.keep<PredictOptions>();
  command.flag("pictures", &options.pictures, "Pictures, or folders of them").required();
  options.weights.add_to(command);
  command
      .flag("--top", &options.top, "How many classes to show; --json has all unless this is given")
      .at_least(1);
  command.flag("--data", &options.data,
               "Supplies the statistics and classes that the weights lack");
  command.flag("--image-size", &options.image_size, "Scale pictures to N×N (default: the weights')")
      .at_least(1);
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] { predict(options, command); });
}

}  // namespace wick::apps
