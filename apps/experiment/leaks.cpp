#include <algorithm>
#include <map>
#include <numeric>

#include <wick/apps/experiment/leaks.hpp>
#include <wick/core/random.hpp>
#include <wick/core/support/memory_limit.hpp>

namespace wick::apps {
namespace {

Dataset select(const Dataset& dataset, std::span<const int64_t> indices) {
  Shape shape = dataset.images.shape();
  shape[0] = std::ssize(indices);
  Dataset selected{Tensor::empty(shape, DType::uint8), Tensor::empty({shape[0]}, DType::int64)};
  const int64_t bytes = dataset.images.numel() / dataset.size();
  auto pixel = selected.images.mutable_data<uint8_t>().begin();
  auto label = selected.labels.mutable_data<int64_t>().begin();
  for (const int64_t index : indices) {
    pixel = std::copy_n(dataset.images.data<uint8_t>().begin() + index * bytes, bytes, pixel);
    *label++ = dataset.labels.data<int64_t>()[index];
  }
  return selected;
}

// Whether the first weights were trained on this data, where they do not list single pictures.
bool knows_whole_data(const ModelFile& weights, const Inputs& inputs) {
  const TrainedOn& trained = weights.trained_on;
  if (!trained.pictures.empty()) return false;
  // A file that does not list its data still has that data's mean, to the last digit.
  return std::ranges::count(trained.data, inputs.recipe.data_checksum) > 0 ||
         (weights.normalization && weights.normalization->mean == inputs.data.normalization.mean);
}

}  // namespace

void drop_trained_pictures(DataSplits& data, const ModelFile& weights, Listener& listener) {
  std::vector<int64_t> unseen;
  for (int64_t i = 0; i < std::ssize(data.test_fingerprints); ++i) {
    if (!weights.trained_on.has_picture(data.test_fingerprints[i])) unseen.push_back(i);
  }
  const size_t seen = data.test_fingerprints.size() - unseen.size();
  if (seen == 0) return;
  require(!unseen.empty(), "{} was trained on every test picture of {}, so none can score it",
          weights.path.string(), data.name);
  listener.note(fmt::format("Leaving out {} pictures that the weights were trained on.", seen));
  data.test = select(data.test, unseen);
  data.test_fingerprints.clear();
}

void hold_out(Inputs& inputs, int64_t count) {
  Dataset& train = inputs.data.train;
  RunSettings& recipe = inputs.recipe;
  require(count < train.size(), "--validation {} leaves none of the {} training images", count,
          train.size());
  require_memory(static_cast<double>(train.images.numel()), "holding images out");

  // Weights that held these very images out have not seen them, and a stored run keeps its own.
  const std::string selection = fmt::format("{} {} {}", recipe.data_checksum, train.size(), count);
  const bool may_be_seen = inputs.init && inputs.init->trained_on.held_out != selection &&
                           !recipe.is_from_first_release();
  const bool all_seen = may_be_seen && knows_whole_data(*inputs.init, inputs);
  const std::vector<uint64_t>& pictures = inputs.data.train_fingerprints;
  std::map<uint64_t, int> copies;
  for (const uint64_t picture : pictures) ++copies[picture];
  const auto is_fair = [&](int64_t image) {
    if (all_seen) return false;
    if (pictures.empty() || recipe.is_from_first_release()) return true;
    return copies[pictures[image]] == 1 &&
           !(may_be_seen && inputs.init->trained_on.has_picture(pictures[image]));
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
          count, recipe.data, found,
          may_be_seen ? "the first weights were not trained on" : "are no copies of others");
  std::sort(order.begin() + count, order.end());

  inputs.validation = select(train, std::span(order).first(count));
  train = select(train, std::span(order).subspan(count));
  recipe.validation = count;
  recipe.train_images = train.size();
  if (!may_be_seen) inputs.trained_on.held_out = selection;
}

}  // namespace wick::apps
