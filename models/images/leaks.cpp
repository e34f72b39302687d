#include <algorithm>
#include <map>
#include <numeric>

#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/models/images/leaks.hpp>

namespace wick {
namespace {

bool shares_unlisted_class(const data::LoadedData& data, const TrainedOn& trained) {
  return !data.test_fingerprints.empty() &&
         std::ranges::any_of(data.classes, [&](const std::string& name) {
           return trained.unlisted_classes.contains(name);
         });
}

// The same training images have the same mean, to the last digit.
bool has_same_mean(const data::LoadedData& data, const ImageWeights& weights) {
  return weights.normalization && weights.normalization->mean == data.normalization.mean;
}

// Whether the first weights may know any image of this data, other than by their list of pictures.
bool knows_whole_data(const ImageWeights& weights, const data::LoadedData& data,
                      const TrainedOn& trained_on) {
  const TrainedOn& trained = weights.trained_on;
  if (shares_unlisted_class(data, trained)) return true;
  if (!trained.pictures.empty() && !data.train_fingerprints.empty()) return false;
  return std::ranges::count(trained.data, trained_on.data.back()) > 0 ||
         has_same_mean(data, weights);
}

}  // namespace

void drop_trained_pictures(data::LoadedData& data, const ImageWeights& weights,
                           const OnNote& on_note) {
  std::vector<int64_t> unseen;
  for (int64_t i = 0; i < std::ssize(data.test_fingerprints); ++i) {
    if (!weights.trained_on.has_picture(data.test_fingerprints[i])) unseen.push_back(i);
  }
  const size_t seen = data.test_fingerprints.size() - unseen.size();
  if (seen == 0) return;
  require(!unseen.empty(), "{} was trained on every test picture of {}, so none can score it",
          weights.path.string(), data.name);
  on_note(fmt::format("Leaving out {} pictures that the weights were trained on.", seen));
  data.test = data.test.select(unseen);
  data.test_fingerprints.clear();
}

bool require_no_unlisted_leak(const data::LoadedData& data, const ImageWeights& weights,
                              const std::string& if_all_new) {
  const bool has_own_split =
      !data.split_seed && data.train.labels.defined() && data.train.size() > 0;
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

Dataset hold_out(data::LoadedData& data, int64_t count, const ImageWeights* init,
                 TrainedOn& trained_on, bool is_checked) {
  Dataset& train = data.train;
  require(count < train.size(), "--validation {} leaves none of the {} training images", count,
          train.size());

  // Weights that held these very images out have not seen them, and a stored run keeps its own.
  const std::string selection =
      fmt::format("{} {} {}", trained_on.data.back(), train.size(), count);
  const bool may_be_seen = init != nullptr && init->trained_on.held_out != selection && is_checked;
  const bool all_seen = may_be_seen && knows_whole_data(*init, data, trained_on);
  const std::vector<uint64_t>& pictures = data.train_fingerprints;
  std::map<uint64_t, int> copies;
  for (const uint64_t picture : pictures) ++copies[picture];
  const auto is_fair = [&](int64_t image) {
    if (all_seen) return false;
    if (pictures.empty() || !is_checked) return true;
    return copies[pictures[image]] == 1 &&
           !(may_be_seen && init->trained_on.has_picture(pictures[image]));
  };

  // A Fisher–Yates shuffle, for as long as it takes.
  std::vector<int64_t> order(train.size());
  std::iota(order.begin(), order.end(), 0);
  Random random(0);
  int64_t found = 0;
  for (int64_t i = 0; i < train.size() && found < count; ++i) {
    std::swap(order[i], order[i + random.below(train.size() - i)]);
    if (is_fair(order[i])) std::swap(order[found++], order[i]);
  }
  require(found == count,
          "{} images must be held out, and {} has only {} that {}.\nKeep to one rate and leave "
          "--validation out, or add new images.",
          count, data.name, found,
          may_be_seen ? "the first weights were not trained on" : "are no copies of others");
  std::sort(order.begin() + count, order.end());

  const Dataset validation = train.select(std::span(order).first(count));
  train = train.select(std::span(order).subspan(count));
  if (!may_be_seen) trained_on.held_out = selection;
  return validation;
}

}  // namespace wick
