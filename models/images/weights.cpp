#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string_view>

#include <wick/core/kernels/dry_run.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/models/cost.hpp>
#include <wick/models/images/weights.hpp>
#include <wick/models/metadata.hpp>

namespace wick {
namespace {

// A picture takes ten hexadecimal digits, and 64 of base 64 for its appearance. A file's header
// holds this many.
constexpr size_t picture_digits = 10;
constexpr size_t most_pictures = 750'000;

constexpr std::string_view base64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
using AppearanceBytes = std::array<uint8_t, 48>;

std::string write_appearances(const std::set<data::Appearance>& appearances) {
  std::string text;
  for (const data::Appearance& appearance : appearances) {
    const auto bytes = std::bit_cast<AppearanceBytes>(appearance);
    for (size_t i = 0; i < bytes.size(); i += 3) {
      const unsigned three = (bytes[i] << 16) | (bytes[i + 1] << 8) | bytes[i + 2];
      for (const int shift : {18, 12, 6, 0}) text += base64[(three >> shift) % 64];
    }
  }
  return text;
}

std::set<data::Appearance> read_appearances(std::string_view text) {
  require(text.size() % 64 == 0 && text.find_first_not_of(base64) == std::string_view::npos,
          "its metadata 'trained_appearances' is damaged");
  std::set<data::Appearance> appearances;
  while (!text.empty()) {
    AppearanceBytes bytes;
    for (size_t i = 0; i < bytes.size(); text.remove_prefix(4)) {
      size_t three = 0;
      for (const char digit : text.substr(0, 4)) three = 64 * three + base64.find(digit);
      for (const int shift : {16, 8, 0}) bytes[i++] = three >> shift;
    }
    appearances.insert(std::bit_cast<data::Appearance>(bytes));
  }
  return appearances;
}

std::optional<Normalization> read_normalization(const Metadata& metadata, int64_t channels) {
  const auto mean = json_in<std::vector<double>>(metadata, "mean", "a JSON list of numbers");
  const auto deviation = json_in<std::vector<double>>(metadata, "std", "a JSON list of numbers");
  if (!mean && !deviation) return std::nullopt;
  require(mean && deviation && std::ssize(*mean) == channels && std::ssize(*deviation) == channels,
          "its metadata 'mean' and 'std' should each hold {} numbers, one a channel", channels);
  require(std::ranges::min(*deviation) > 0, "its metadata 'std' should be above 0, and is {}",
          *deviation);
  return Normalization{*mean, *deviation};
}

int64_t read_pixels(const Metadata& metadata, const std::string& key, int64_t otherwise) {
  const double size =
      json_in<double>(metadata, key, "a number").value_or(static_cast<double>(otherwise));
  require(size >= 1 && size <= 1e6 && size == std::floor(size),
          "its metadata '{}' should be a number of pixels, and is {}", key, size);
  return static_cast<int64_t>(size);
}

// The network's first filters show how many channels it reads. Without any, the mean does.
int64_t count_channels(const ModelFile& file) {
  std::string first_filters;
  {
    const kernels::DryRun dry_run;
    for (const auto& [name, tensor] : make_model(file.options)->named_parameters()) {
      if (first_filters.empty() && tensor.dim() == 4) first_filters = name;
    }
  }
  const auto mean = json_in<std::vector<double>>(file.metadata, "mean", "a JSON list of numbers");
  return file.size_of(first_filters, 1).value_or(mean && !mean->empty() ? std::ssize(*mean) : 3);
}

}  // namespace

ImageReading::ImageReading(const Metadata& metadata)
    : settings{{"crop", "none"}, {"filter", "bilinear"}},
      conventions(data::conventions_named(text_in(metadata, "decoder"))) {
  for (const char* key : {"crop", "filter", "band", "patches", "decoder"}) {
    if (metadata.contains(key)) settings[key] = metadata.at(key);
  }
  if (settings["crop"] != "none")
    framing.crop = json_in<double>(settings, "crop", "a number or none");
  const double crop = framing.crop.value_or(1);
  require(crop >= 0.01 && crop <= 1, "its crop should be from 0.01 to 1, and is {}", crop);
  if (const auto band = json_in<std::array<uint16_t, 2>>(settings, "band", "two 16-bit values")) {
    framing.band = {(*band)[0], (*band)[1]};
    require(framing.band->low < framing.band->high, "its band should rise, and is {}", *band);
  }
  framing.bicubic = settings["filter"] == "bicubic";
  require(framing.bicubic || settings["filter"] == "bilinear",
          "its filter should be bilinear or bicubic, and is {:.40}", settings["filter"]);
}

TrainedOn::TrainedOn(const Metadata& metadata)
    : held_out(text_in(metadata, "held_out")), unlisted_split(metadata.contains("unlisted_split")) {
  checksums = json_in<std::vector<std::string>>(metadata, "trained_data", "a JSON list")
                  .value_or(checksums);
  published = json_in<std::set<std::string>>(metadata, "trained_published", "a JSON list")
                  .value_or(published);
  appearances = read_appearances(text_in(metadata, "trained_appearances"));
  unlisted_classes = json_in<std::set<std::string>>(metadata, "unlisted_classes", "a JSON list")
                         .value_or(unlisted_classes);
  const auto seed = json_in<uint64_t>(metadata, "split_seed", "a number");
  if (seed && metadata.contains("data")) split = {metadata.at("data"), *seed};

  const std::string digits = text_in(metadata, "trained_pictures");
  require(digits.size() % picture_digits == 0 &&
              digits.find_first_not_of("0123456789abcdef") == std::string::npos,
          "its metadata 'trained_pictures' is damaged");
  for (size_t at = 0; at < digits.size(); at += picture_digits) {
    pictures.insert(std::stoull(digits.substr(at, picture_digits), nullptr, 16));
  }
}

Metadata TrainedOn::metadata() const {
  Metadata all{{"trained_data", to_metadata(checksums)}};
  if (!published.empty()) all["trained_published"] = to_metadata(published);
  if (!held_out.empty()) all["held_out"] = held_out;
  if (!unlisted_classes.empty()) all["unlisted_classes"] = to_metadata(unlisted_classes);
  if (unlisted_split) all["unlisted_split"] = "true";
  if (split) all.insert({{"data", split->data}, {"split_seed", to_metadata(split->seed)}});
  if (std::max(pictures.size(), appearances.size()) > most_pictures) return all;
  if (!appearances.empty()) all["trained_appearances"] = write_appearances(appearances);
  for (const uint64_t picture : pictures) {
    all["trained_pictures"] += fmt::format("{:0{}x}", picture, picture_digits);
  }
  return all;
}

void TrainedOn::add(const std::vector<data::Fingerprint>& more) {
  for (const data::Fingerprint& picture : more) {
    pictures.insert(picture.pixels >> 24);
    if (!picture.appearance.is_blank()) appearances.insert(picture.appearance);
  }
}

void describe_image_inputs(ModelFile& file) {
  Shape& shape = file.options.image_shape;
  const int64_t height =
      read_pixels(file.metadata, "image_size", default_image_size(file.options.name));
  shape = {height, read_pixels(file.metadata, "image_width", height), 3};
  shape[2] = count_channels(file);
  migrate_image_weights(file);
  file.options.framing = ImageReading(file.metadata).settings;
}

void supply_normalization(ModelFile& file, const Normalization& given) {
  if (given.mean.empty() && given.std.empty()) return;
  require(!file.metadata.contains("mean"), "{} names its mean and std. Leave those options out",
          file.path.string());
  const int64_t channels = file.options.image_shape.back();
  require(std::ssize(given.mean) == channels && std::ssize(given.std) == channels,
          "--mean and --std each take {} numbers, one for each channel", channels);
  file.metadata.insert({{"mean", to_metadata(given.mean)}, {"std", to_metadata(given.std)}});
}

ImageWeights::ImageWeights(const ModelFile& file, int64_t image_size)
    : ModelFile(file), reading(metadata) {
  if (image_size > 0 && !records_size()) {
    options.image_shape[0] = options.image_shape[1] = image_size;
  }
  try {
    normalization = read_normalization(metadata, options.image_shape.back());
    trained_on = TrainedOn(metadata);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  if (trained_on.split && trained_on.pictures.empty()) {
    trained_on.unlisted_classes.insert(classes.begin(), classes.end());
    trained_on.unlisted_split = true;
  }
}

LoadOptions ImageWeights::load_options(int64_t size) const {
  const Shape& shape = options.image_shape;
  Framing framing = reading.framing;
  if (size == 0 && shape[1] != shape[0]) framing.width = shape[1];
  framing.band = framing.band.value_or(Band());
  return {.image_size = size > 0 ? size : shape[0], .channels = shape[2], .framing = framing};
}

void ImageWeights::require_takes(const Shape& images) const {
  const auto shapes_for = [&](Shape image_shape) {
    const kernels::DryRun dry_run;
    ModelOptions sized = options;
    sized.image_shape = std::move(image_shape);
    std::vector<Shape> shapes;
    for (const Tensor& parameter : make_model(sized)->parameters())
      shapes.push_back(parameter.shape());
    return shapes;
  };
  // A file that does not name its size may well be for this one.
  const std::vector<Shape> needed = shapes_for({images[1], images[2], images[3]});
  const auto is_stored = [&](const Shape& shape) {
    return std::ranges::any_of(tensors,
                               [&](const NamedTensor& t) { return t.tensor.shape() == shape; });
  };
  require(needed == shapes_for(options.image_shape) || std::ranges::all_of(needed, is_stored),
          "{} is a {} for images of {}×{}, and cannot take {}×{}. Leave --image-size out, or use "
          "other data",
          path.string(), options.name, options.image_shape[1], options.image_shape[0], images[2],
          images[1]);
}

int64_t ImageWeights::evaluation_batch(const Shape& images) const {
  require_takes(images);
  ModelOptions on_these = options;
  on_these.image_shape.assign(images.begin() + 1, images.end());
  return wick::evaluation_batch(on_these, fmt::format("an image of {}×{}", images[2], images[1]));
}

}  // namespace wick
