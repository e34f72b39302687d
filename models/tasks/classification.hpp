#pragma once

#include <wick/data/dataset.hpp>
#include <wick/models/tasks/task.hpp>

// The parts of image_classification().

namespace wick {

struct ImageBatching {
  // A shift of 4 pixels does nothing for a large image, so crop a part of it and scale that up.
  bool resized_crop = true;
  // Leave out an epoch's last batch if it is a single image, which would spoil a norm's statistics.
  bool skip_lone_image = true;
  // As in LoaderOptions. It also leaves out a last batch that is less than half full, whose noise
  // would do harm at the learning rates of a short run.
  bool mild = false;

  bool resizes_crops(const Recipe& recipe, int64_t side) const {
    return resized_crop && recipe.augment && side > 64;
  }
};

SharedExamples image_examples(const Dataset& images, const Normalization& normalization,
                              ImageBatching batching = {});

// Reads the data set, and keeps out of its scores whatever the first weights were trained on.
TaskData load_images(const DataRequest& request);
void describe_image_inputs(ModelFile& file);

}  // namespace wick
