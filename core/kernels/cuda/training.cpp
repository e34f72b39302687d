#include <algorithm>
#include <optional>
#include <vector>

#include <wick/core/kernels/cuda/kernels.hpp>
#include <wick/core/kernels/cuda/stream.hpp>

// The two ends of a training step: drawing a batch, and updating the parameters.

namespace wick::kernels::cuda {
namespace {

// The updates that one launch makes, as a list for each field. The lists travel as the kernel's
// arguments, which a recorded step keeps, and 64 updates fit in the 4 KiB that every card allows.
struct Group {
  static constexpr size_t capacity = 64;

  Views parameters, gradients, momenta, squares, steps;
  std::vector<int64_t> sizes;
  std::vector<double> decays;

  // A row of blocks for each parameter. Most are small, so the rows are kept short.
  Grid grid() const {
    Grid grid = Grid::flat(std::ranges::max(sizes) / 4);
    grid.blocks.y = sizes.size();
    return grid;
  }
};

std::vector<Group> grouped(const std::vector<Update>& updates) {
  std::vector<Group> groups;
  for (const Update& update : updates) {
    if (groups.empty() || groups.back().sizes.size() == Group::capacity) groups.emplace_back();
    Group& group = groups.back();
    group.parameters.push_back(update.parameter);
    group.gradients.push_back(update.gradient);
    group.momenta.push_back(update.momentum);
    group.squares.push_back(update.squares);
    group.steps.push_back(update.steps);
    group.sizes.push_back(update.parameter.numel());
    group.decays.push_back(update.weight_decay);
  }
  return groups;
}

}  // namespace

void CudaBackend::sgd(const std::vector<Update>& updates, const View& rate,
                      const SgdSettings& settings) {
  for (const Group& group : grouped(updates)) {
    launch("sgd", group.grid(),
           {group.parameters, group.sizes, group.decays, group.gradients, group.momenta, rate,
            settings.momentum, settings.nesterov});
  }
}

void CudaBackend::adam(const std::vector<Update>& updates, const View& rate,
                       const AdamSettings& settings) {
  for (const Group& group : grouped(updates)) {
    launch("increase", Grid::flat(std::ssize(group.steps)), {group.steps, int64_t{1}});
    launch("adam", group.grid(),
           {group.parameters, group.sizes, group.decays, group.gradients, group.momenta,
            group.squares, group.steps, rate, settings.beta1, settings.beta2, settings.eps,
            settings.decoupled_decay});
  }
}

void CudaBackend::draw_batch(const BatchSource& source, const View& images, const View& labels) {
  const int64_t count = images.shape[0];
  if (count == 0) return;
  const auto lock = enter();
  std::optional<Temporary> fetched;
  if (card().feeds.contains(source.images.data)) {
    fetched.emplace(*this, DType::uint8, images.shape);
    source.images.as<Feed>()->fetch(*this, source, fetched->view());
  }
  const Sampling& sampling = source.sampling;
  launch(
      "draw_batch", {.blocks = {static_cast<unsigned>(count)}, .threads = {block_size}},
      {fetched ? fetched->view() : source.images, fetched.has_value(), source.images.shape,
       source.labels, source.mean, source.std, source.position, static_cast<int64_t>(sampling.seed),
       sampling.shuffle, sampling.crop_padding, sampling.mirror, sampling.resized_crop,
       sampling.cutout, sampling.mild, source.aspects, images, labels});
  launch("increase", Grid::flat(1), {Views{source.position}, count});
}

}  // namespace wick::kernels::cuda
