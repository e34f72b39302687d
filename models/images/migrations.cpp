// What the runs and weights of releases 0.1.0 and 0.2.0 say of their images, in today's terms. They
// numbered their ways of reading data as "data_rules".

#include <wick/core/kernels/dry_run.hpp>
#include <wick/models/images/weights.hpp>
#include <wick/models/metadata.hpp>

namespace wick {

namespace {

// Weights did not name a published data set, but have its mean.
void name_published_data(Metadata& metadata) {
  const auto mean = json_in<std::vector<double>>(metadata, "mean", "a JSON list of numbers");
  for (const data::PublishedData& published : data::catalog()) {
    if (mean && !published.is_text() && published.has_mean(*mean, 0)) {
      metadata["trained_published"] = to_metadata(std::vector{published.name});
    }
  }
}

}  // namespace

void migrate_image_weights(ModelFile& file) {
  Metadata& metadata = file.metadata;
  // 0.1.0 recorded neither rules nor a crop. It is known by its version beside the class names.
  const bool is_first = metadata.contains("wick_format_version") && metadata.contains("classes") &&
                        !metadata.contains("crop");
  const int64_t rules =
      json_in<int64_t>(metadata, "data_rules", "a number").value_or(is_first ? 1 : 0);
  metadata.erase("data_rules");
  metadata.emplace("crop", "1");

  const bool lists_pictures = metadata.contains("trained_pictures");
  if (rules == 1) metadata["decoder"] = "0.1.0";
  if (rules == 1 && !lists_pictures && !metadata.contains("trained_data")) {
    metadata["unlisted_classes"] = to_metadata(file.classes);
  }
  // Without a list, only that release's split can tell which pictures were held out. And it left
  // arrays uncropped.
  if (rules == 2 && !lists_pictures &&
      (metadata.contains("split_seed") || metadata["crop"] != "1")) {
    metadata["decoder"] = "0.2.0";
  }
  if (rules > 0 && !lists_pictures) name_published_data(metadata);

  // A transformer had positions only for the patches that lie wholly inside the image.
  if (const auto positions = file.size_of("positions", 0)) {
    const kernels::DryRun dry_run;
    for (const auto& [name, tensor] : make_model(file.options)->named_parameters()) {
      if (name == "positions" && tensor.size(0) > *positions) metadata["patches"] = "inside";
    }
  }
}

bool keeps_patches_inside(const Metadata& framing) {
  return framing.contains("data_rules") || text_in(framing, "patches") == "inside";
}

std::optional<ImageReading> migrate_reading(const Metadata& stored, const ImageWeights* init) {
  if (!stored.contains("data_rules")) return std::nullopt;
  const bool has_first_rules = stored.at("data_rules") == "1";
  const bool is_first = text_in(stored, "skip_lone_image") == "false";

  Metadata settings = init != nullptr ? init->reading.settings : Metadata{{"crop", "1"}};
  settings["decoder"] = has_first_rules ? "0.1.0" : "0.2.0";
  ImageReading reading(settings);
  // The weights that such a run saves are migrated like those that it saved before.
  reading.settings.erase("decoder");
  reading.settings["data_rules"] = stored.at("data_rules");
  reading.batching = {.resized_crop = text_in(stored, "resized_crop") != "false",
                      .skip_lone_image = !is_first};
  reading.random_crops_reach_sides = !has_first_rules;
  reading.scales_arrays = false;
  reading.mirrors_any_data = is_first;
  reading.guards_scores = !is_first;
  return reading;
}

}  // namespace wick
