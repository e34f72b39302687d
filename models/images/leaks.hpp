#pragma once

#include <cstdint>

#include <wick/models/images/weights.hpp>

// Keeping the images that score a network apart from those that it was trained on. Pictures are
// told apart by their fingerprints, so a copy counts as the same picture under any name.

namespace wick {

// Removes the test pictures that these weights were trained on. It is an Error if none are left.
void drop_trained_pictures(data::LoadedData& data, const ImageWeights& weights,
                           const OnNote& on_note);

// Weights that list no pictures may have been trained on any picture of their classes. Unless
// `data` is the very split that they held out, this refuses to draw test pictures from a folder of
// those.
// It returns whether `data` is that split.
bool require_no_unlisted_leak(const data::LoadedData& data, const ImageWeights& weights,
                              const std::string& if_all_new);

// Moves `count` training images into the set that it returns. They are picked at random, as a data
// set may be sorted by class, and are the same for every seed. If `is_checked`, none has a copy
// among the rest, or is known to the first weights.
Dataset hold_out(data::LoadedData& data, int64_t count, const ImageWeights* init,
                 TrainedOn& trained_on, bool is_checked);

}  // namespace wick
