#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <wick/apps/common/json.hpp>

namespace wick::apps {

// Everything that decides a run's results, apart from the device and the number of threads. The
// names are those of the flags.
struct RunSettings {
  // The runs of one study differ in these four alone.
  std::string model = "resnet20";
  std::string activation = "relu";  // a Formula's text()
  double lr = 1e-3;
  int64_t seed = 0;

  int64_t epochs = 10;
  int64_t batch_size = 128;
  std::string optimizer = "adam";
  double momentum = 0.9;
  double weight_decay = 0;
  std::string schedule = "constant";
  bool shuffle = true;
  bool augment = true;
  bool mirror = true;
  std::string kernels = "fast";

  // A data set and a file of weights are known by name and checksum, so they are free to move.
  std::string init;  // empty for random weights
  std::string init_checksum;
  std::string data = "cifar10";
  std::string data_checksum;
  int64_t limit = 0;  // 0 means all
  int64_t test_limit = 0;
  int64_t validation = 0;
  int64_t image_size = 0;
  int64_t split_seed = 0;

  // What the data turned out to be.
  int64_t train_images = 0;  // without those held out
  int64_t test_images = 0;
  std::vector<int64_t> image_shape;  // height, width, channels
  int64_t classes = 0;

  bool operator==(const RunSettings&) const = default;
  int64_t images_per_step() const { return batch_size < train_images ? batch_size : train_images; }
};

Json to_json(const RunSettings& settings);
RunSettings settings_from_json(const Json& json);

// Refuses, by name, whatever `wanted` changes in the settings that `folder` was started with. At a
// constant rate the epochs may change, to no fewer than are done.
void require_same_settings(const RunSettings& stored, const RunSettings& wanted,
                           int64_t epochs_done, const std::string& folder);

}  // namespace wick::apps
