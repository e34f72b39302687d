#pragma once

#include <cstdint>

#include <wick/apps/experiment/inputs.hpp>

// Keeping the images that score a network apart from those that it was trained on. Pictures are
// told apart by their fingerprints, so a copy counts as the same picture under any name.

namespace wick::apps {

// Removes the test pictures that these weights were trained on. It is an Error if none are left.
void drop_trained_pictures(DataSplits& data, const ModelFile& weights, Listener& listener);

// Weights that list no pictures may have been trained on any picture of their classes. Unless
// `data` is the very split that they held out, this refuses to draw test pictures from a folder of
// those.
// It returns whether `data` is that split.
bool require_no_unlisted_leak(const DataSplits& data, const ModelFile& weights,
                              const std::string& if_all_new);

// Moves `count` training images into the validation set. They are picked at random, as a data set
// may be sorted by class, and are the same for every seed. None has a copy among the rest, or is
// known to the first weights.
void hold_out(Inputs& inputs, int64_t count);

}  // namespace wick::apps
