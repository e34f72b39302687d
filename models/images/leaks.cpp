#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/picture.hpp>
#include <wick/models/images/leaks.hpp>

namespace wick {
namespace {

using Copies = data::Conventions::Copies;

bool shares_unlisted_class(const data::LoadedData& data, const TrainedOn& trained) {
  return !data.is_arrays() && std::ranges::any_of(data.classes, [&](const std::string& name) {
    return trained.unlisted_classes.contains(name);
  });
}

// The same training images have the same mean, to the last digit.
bool has_same_mean(const data::LoadedData& data, const ImageWeights& weights) {
  return weights.normalization && weights.normalization->mean == data.normalization.mean;
}

// Whether the first weights may know any image of this data, other than by their list of pictures.
bool knows_whole_data(const ImageWeights& weights, const data::LoadedData& data,
                      const std::string& checksum) {
  const TrainedOn& trained = weights.trained_on;
  if (shares_unlisted_class(data, trained)) return true;
  if (!trained.pictures.empty() && !data.is_arrays()) return false;
  return std::ranges::count(trained.checksums, checksum) > 0 || has_same_mean(data, weights);
}

// Weights name a published data set in place of listing it, so its images come from this machine.
TrainedOn with_published_listed(const ImageWeights& weights, const OnNote& on_note) {
  TrainedOn known = weights.trained_on;
  for (const std::string& name : weights.trained_on.published) {
    if (data::find_published(name) == nullptr) continue;
    try {
      known.add(data::fingerprints_of(data::load(name, {}, {.knows_its_data = true}).train));
    } catch (const Error&) {
      on_note(fmt::format(
          "warning: the weights were trained on {0}, and copies of its images cannot be left out "
          "without it. Get it with: wick data get {0}",
          name));
    }
  }
  return known;
}

// The training images' fingerprints, and then the test images'.
std::vector<data::Fingerprint> all_fingerprints(const data::LoadedData& data) {
  auto all = data.is_arrays() ? data::fingerprints_of(data.train) : data.train_fingerprints;
  const auto test = data.is_arrays() ? data::fingerprints_of(data.test) : data.test_fingerprints;
  all.insert(all.end(), test.begin(), test.end());
  return all;
}

}  // namespace

std::string training_checksum(const DataSplits& data) {
  return Checksum().add(std::as_bytes(data.train.images.data<uint8_t>())).hex();
}

Seen find_seen(const data::LoadedData& data, const ImageWeights& weights,
               const data::Conventions& conventions, const OnNote& on_note) {
  Seen seen{std::vector<bool>(data.train.size()), std::vector<bool>(data.test.size())};
  const bool by_look = conventions.copies == Copies::same_look;
  const std::vector<std::string>& sets = weights.trained_on.checksums;
  if (data.is_arrays() && (!by_look || (sets.size() == 1 && sets[0] == training_checksum(data)))) {
    return seen;
  }
  const TrainedOn known = by_look && data.published == nullptr
                              ? with_published_listed(weights, on_note)
                              : weights.trained_on;
  if (known.pictures.empty()) return seen;

  // Arrays are split by their publisher. A test image that resembles a training image stays, so a
  // listed picture counts for one image only: the most alike, and of equals the first.
  const std::vector<data::Fingerprint> images = all_fingerprints(data);
  const auto mark = [&](int64_t i) {
    (i < data.train.size() ? seen.train[i] : seen.test[i - data.train.size()]) = true;
  };
  std::set<uint64_t> in_training;
  for (int64_t i = 0; i < std::ssize(images); ++i) {
    if (!known.has_pixels(images[i])) continue;
    if (i < data.train.size() || !in_training.contains(images[i].pixels)) mark(i);
    if (i < data.train.size() && data.is_arrays()) in_training.insert(images[i].pixels);
  }
  if (!by_look) return seen;
  const data::CopyFinder finder(images);
  for (const data::Appearance& appearance : known.appearances) {
    for (const int64_t copy : finder.copies_of(appearance)) {
      mark(copy);
      if (data.is_arrays()) break;
    }
  }
  return seen;
}

void add_copies(Seen& seen, const data::LoadedData& data) {
  for (const auto& [flags, pictures] : {std::pair(&seen.train, &data.train_fingerprints),
                                        std::pair(&seen.test, &data.test_fingerprints)}) {
    std::set<uint64_t> groups;
    for (size_t i = 0; i < pictures->size(); ++i) {
      if ((*flags)[i]) groups.insert((*pictures)[i].group);
    }
    for (size_t i = 0; i < pictures->size(); ++i)
      (*flags)[i] = groups.contains((*pictures)[i].group);
  }
}

void drop_seen_tests(data::LoadedData& data, const Seen& seen, const ImageWeights& weights,
                     const OnNote& on_note) {
  std::vector<int64_t> unseen;
  for (int64_t i = 0; i < data.test.size(); ++i) {
    if (!seen.test[i]) unseen.push_back(i);
  }
  const int64_t count = data.test.size() - std::ssize(unseen);
  if (count == 0) return;
  require(!unseen.empty(), "{} was trained on every test picture of {}, so none can score it",
          weights.path.string(), data.name);
  on_note(fmt::format("Leaving out {} pictures that the weights were trained on.", count));
  data.test = data.test.select(unseen);
  data.test_fingerprints.clear();
}

bool require_no_unlisted_leak(const data::LoadedData& data, const ImageWeights& weights,
                              const std::string& if_all_new) {
  const bool has_own_split = !data.split_seed && data.train.size() > 0;
  if (has_own_split || !weights.trained_on.unlisted_split ||
      !shares_unlisted_class(data, weights.trained_on))
    return false;
  const bool is_same_split = weights.trained_on.split &&
                             data.split_seed == weights.trained_on.split->seed &&
                             has_same_mean(data, weights);
  require(
      is_same_split,
      "{} was trained on part of a folder with these classes, and cannot tell which pictures of {} "
      "those were.\n"
      "Use that folder unchanged and under its old name. If these pictures are all new, give {}.",
      weights.path.string(), data.name, if_all_new);
  return true;
}

Dataset hold_out(data::LoadedData& data, int64_t count, const ImageReading& reading,
                 const ImageWeights* init, const Seen& seen, TrainedOn& trained_on) {
  Dataset& train = data.train;
  require(count < train.size(), "--validation {} leaves none of the {} training images", count,
          train.size());

  // Weights that held these very images out have not seen them.
  const std::string& checksum = trained_on.checksums.back();
  const std::string selection = fmt::format("{} {} {}", checksum, train.size(), count);
  const bool may_be_seen =
      init != nullptr && init->trained_on.held_out != selection && reading.guards_scores;
  const bool all_seen = may_be_seen && knows_whole_data(*init, data, checksum);
  const bool has_groups = !data.is_arrays() && reading.guards_scores;
  const auto group_of = [&](int64_t image) {
    return has_groups ? data.train_fingerprints[image].group : static_cast<uint64_t>(image);
  };
  // One picture stands for all its copies, unless the conventions pass over any that has some.
  std::set<uint64_t> closed;
  if (has_groups && reading.conventions.copies != Copies::same_look) {
    std::set<uint64_t> once;
    for (const data::Fingerprint& picture : data.train_fingerprints) {
      if (!once.insert(picture.group).second) closed.insert(picture.group);
    }
  }

  // A Fisher–Yates shuffle, for as long as it takes.
  std::vector<int64_t> order(train.size());
  std::iota(order.begin(), order.end(), 0);
  Random random(0);
  std::set<uint64_t> held;
  for (int64_t i = 0; i < train.size() && std::ssize(held) < count && !all_seen; ++i) {
    std::swap(order[i], order[i + random.below(train.size() - i)]);
    if ((may_be_seen && seen.train[order[i]]) || closed.contains(group_of(order[i]))) continue;
    if (held.insert(group_of(order[i])).second) std::swap(order[held.size() - 1], order[i]);
  }
  require(std::ssize(held) == count, "{} images must be held out, and {} has only {} that {}.\n{}",
          count, data.name, held.size(),
          may_be_seen ? "the first weights were not trained on" : "are no copies of each other",
          held.size() > 1 ? fmt::format("Give --validation {}, or add new images.", held.size() / 2)
                          : "Add new images, or train at one rate without --validation.");
  std::vector<int64_t> rest;
  for (int64_t i = 0; i < train.size(); ++i) {
    if (!held.contains(group_of(i))) rest.push_back(i);
  }
  require(!rest.empty(), "--validation {} leaves only copies of those images to train on", count);

  const Dataset validation = train.select(std::span(order).first(count));
  train = train.select(rest);
  if (!may_be_seen) trained_on.held_out = selection;
  return validation;
}

}  // namespace wick
