#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <wick/models/images/weights.hpp>

// Keeping the images that score a network apart from those that it was trained on. They are told
// apart by their fingerprints, so a copy counts as the same under any name, size and format.

namespace wick {

// The checksum by which weights know a whole training set.
std::string training_checksum(const DataSplits& data);

// For each image of a data set, whether some weights were trained on it or on a copy.
struct Seen {
  std::vector<bool> train, test;
};
Seen find_seen(const data::LoadedData& data, const ImageWeights& weights,
               const data::Conventions& conventions, const OnNote& on_note);
// Weights that list only pixels have seen the copies of those too, which `data` may reveal.
void add_copies(Seen& seen, const data::LoadedData& data);

// Removes the test images that were seen. It is an Error if none are left.
void drop_seen_tests(data::LoadedData& data, const Seen& seen, const ImageWeights& weights,
                     const OnNote& on_note);

// Weights that list no pictures may have been trained on any picture of their classes. Unless
// `data` is the very split that they held out, this refuses to draw test pictures from a folder of
// those. It returns whether `data` is that split.
bool require_no_unlisted_leak(const data::LoadedData& data, const ImageWeights& weights,
                              const std::string& if_all_new);

// Moves `count` training images into the set that it returns, and records that in `trained_on`.
// They are picked at random, as a data set may be sorted by class, and are the same for every seed.
// None is known to the first weights, and none leaves a copy among the rest.
Dataset hold_out(data::LoadedData& data, int64_t count, const ImageReading& reading,
                 const ImageWeights* init, const Seen& seen, TrainedOn& trained_on);

}  // namespace wick
