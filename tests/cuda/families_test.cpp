#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <wick/core/autograd.hpp>
#include <wick/core/ops.hpp>
#include <wick/tests/cuda/small_training.hpp>
#include <wick/tests/support/using_tf32.hpp>

// Training steps of each family, with every option of a recipe, on a real card or an emulated
// one. The first step launches its kernels, and the later ones are replays.

namespace wick::test {
namespace {

struct FamilyCase {
  std::string model;
  int64_t side;
  double dropout = 0;
  int64_t batch_size = 4;
  int64_t replays = 2;
};

SmallTrainer trainer_for(const FamilyCase& family, const std::string& optimizer, Device device,
                         bool replay = true) {
  const Recipe recipe{
      .epochs = 2,
      .batch_size = family.batch_size,
      .optimizer = optimizer,
      .lr = optimizer == "sgd" ? 0.01 : 1e-4,
      .nesterov = optimizer == "sgd",
      .weight_decay = 0.05,
      .schedule = "cosine",
      .warmup = 1,
      .label_smoothing = 0.1,
      .clip_grad = 0.5,
      .augment = family.side >= 4,  // a shift of 4 pixels would leave most images black
      .mirror = true,
      .cutout = family.side / 2};
  const ModelOptions model = {
      family.model, Formula(learned_activation), {family.side, family.side, 3}, 5, family.dropout};
  return {seeded_model(model, device), random_images(24, family.side), recipe, replay};
}

// All of a network's parameters in one row, on the CPU.
Tensor weights_of(Trainer& trainer) {
  const NoGrad no_grad;
  std::vector<Tensor> rows;
  for (const Tensor& parameter : trainer.network().parameters()) {
    rows.push_back(reshape(parameter.to(Device::cpu()), {-1}));
  }
  return cat(rows);
}

double length(const Tensor& x) { return sqrt(sum(x * x)).item(); }

// The weights after the first step and after the last.
std::vector<Tensor> course_of(Trainer& trainer, const FamilyCase& family) {
  std::vector<Tensor> course;
  for (const int64_t steps : {int64_t{1}, family.replays}) {
    const int64_t waits = count_waits ? count_waits() : 0;
    trainer.advance(steps);
    if (count_waits) CHECK(count_waits() == waits);
    course.push_back(weights_of(trainer));
  }
  return course;
}

// Errors are measured against how far the weights have moved, which is much less than their size.
void check_family(const FamilyCase& family, const std::string& optimizer,
                  const std::vector<Tf32>& precisions, bool also_eager) {
  INFO(family.model, " with ", optimizer);
  SmallTrainer on_cpu = trainer_for(family, optimizer, Device::cpu());
  const Tensor start = weights_of(on_cpu);
  const std::vector<Tensor> expected = [&] {
    const ReferenceKernels reference;
    return course_of(on_cpu, family);
  }();

  for (const Tf32 precision : precisions) {
    const UsingTf32 tf32(precision);
    SmallTrainer replayed = trainer_for(family, optimizer, Device::cuda());
    const std::vector<Tensor> course = course_of(replayed, family);
    for (size_t i = 0; i < course.size(); ++i) {
      const double error = length(course[i] - expected[i]) / length(expected[i] - start);
      CHECK(error < (precision == Tf32::off ? 2e-3 : 5e-3));
    }
    if (!also_eager) continue;
    SmallTrainer eager = trainer_for(family, optimizer, Device::cuda(), false);
    CHECK(length(course_of(eager, family).back() - course.back()) == 0);
  }
}

// Images of more than 64 pixels get a resized crop.
TEST_CASE("families: transformers and perceptrons step as the reference does") {
  for (const FamilyCase& family :
       {FamilyCase{"vit1x64", 4, 0.2}, {"vit1x32-glu", 9, 0.2}, {"mlp2x16", 65, 0.2}}) {
    check_family(family, "adamw", {Tf32::off}, true);
    check_family(family, "sgd", {Tf32::off, Tf32::everywhere}, true);
  }
}

TEST_CASE("families: language models step with Muon as the reference does") {
  for (const std::string name : {"gpt1x32", "llama1x32"}) {
    INFO(name);
    const ModelOptions model = {name, Formula("glu(" + learned_activation + ")"), {5}, 11, 0.2};
    const Task task = language_modelling();
    const SharedExamples examples = task.noise(model, 24);
    const auto movement = [&](Device device, bool replay) {
      const std::unique_ptr<Module> network = seeded_model(model, device);
      Recipe recipe = family_of(name).recipe;
      recipe.optimizer = "muon";
      recipe.batch_size = 4;
      recipe.steps = 6;
      Trainer trainer(*network, examples, task.objective, recipe, replay);
      const Tensor start = weights_of(trainer);
      const int64_t waits = count_waits ? count_waits() : 0;
      trainer.advance(3);
      if (count_waits) CHECK(count_waits() == waits);
      return weights_of(trainer) - start;
    };
    const UsingTf32 tf32(Tf32::off);
    const ReferenceKernels reference;
    const Tensor expected = movement(Device::cpu(), false);
    const Tensor replayed = movement(Device::cuda(), true);
    CHECK(length(replayed - expected) < 2e-3 * length(expected));
    CHECK(length(movement(Device::cuda(), false) - replayed) == 0);
  }
}

TEST_CASE("families: the three-stage and wide ResNets step as the reference does") {
  for (const FamilyCase& family : {FamilyCase{"resnet8", 8}, {"wrn10-1", 8, 0.2}}) {
    check_family(family, "adamw", {Tf32::off}, false);
    check_family(family, "sgd", {Tf32::convolutions}, true);
  }
}

TEST_CASE("families: airbench and MobileNet step as the reference does") {
  check_family({"airbench16", 9, 0, 8}, "airbench", {Tf32::off}, true);
  on_own_stream(Device::cuda(),
                [] { check_family({"mobilenetv2", 4, 0, 8, 1}, "sgd", {Tf32::off}, false); });
}

// These have 11 million parameters however small the images are. Their last norms see one pixel of
// each image, which magnifies rounding unless there are several.
TEST_CASE("families: the four-stage ResNets step as the reference does") {
  on_own_stream(Device::cuda(), [] {  // which gives its memory back
    check_family({"resnet18", 2, 0, 8, 1}, "sgd", {Tf32::off}, false);
    check_family({"resnet18-imagenet", 8, 0, 8, 1}, "sgd", {Tf32::convolutions}, false);
  });
}

}  // namespace
}  // namespace wick::test
