#include <cmath>

#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/data/loader.hpp>
#include <wick/models/families.hpp>
#include <wick/models/tasks/classification.hpp>
#include <wick/models/training/fit.hpp>
#include <wick/models/training/passes.hpp>
#include <wick/models/training/trainer.hpp>

namespace wick {
namespace {

class ImageBatches final : public Batches {
 public:
  ImageBatches(const Dataset& images, const Normalization& normalization,
               const LoaderOptions& options)
      : loader_(images, normalization, options) {}

  // The loader moves on by itself, even in a replayed step. It needs telling only after a jump, or
  // before a batch of another size, whose step may not have been recorded yet.
  void select(int64_t epoch, int64_t index, int64_t size) override {
    const int64_t step = epoch * loader_.steps_per_epoch() + index;
    if (step != next_step_ || size != size_ || index == 0) loader_.seek(step);
    next_step_ = step + 1;
    size_ = size;
  }
  Minibatch get() override {
    const Batch batch = loader_.next();
    return {batch.images, batch.labels};
  }

 private:
  DataLoader loader_;
  int64_t next_step_ = 0;
  int64_t size_ = 0;
};

class ImageExamples final : public Examples {
 public:
  ImageExamples(Dataset images, Normalization normalization, ImageBatching batching)
      : images_(std::move(images)), normalization_(std::move(normalization)), batching_(batching) {}

  int64_t size() const override { return images_.size(); }

  std::unique_ptr<Batches> batches(const Recipe& recipe, Device device) const override {
    const Tensor& pixels = images_.images;
    const bool resizes = pixels.dim() == 4 && batching_.resizes_crops(recipe, pixels.size(1));
    const LoaderOptions options = {.batch_size = recipe.batch_size,
                                   .shuffle = recipe.shuffle,
                                   .crop = recipe.augment && !resizes,
                                   .mirror = recipe.augment && recipe.mirror.value_or(false),
                                   .seed = static_cast<uint64_t>(recipe.seed),
                                   .device = device,
                                   .resized_crop = resizes,
                                   .cutout = recipe.cutout,
                                   .mild = batching_.mild};
    return std::make_unique<ImageBatches>(images_, normalization_, options);
  }

  int64_t steps_per_epoch(int64_t batch_size) const override {
    const int64_t left_over = size() > batch_size ? size() % batch_size : 0;
    const bool is_too_few = (batching_.skip_lone_image && left_over == 1) ||
                            (batching_.mild && left_over > 0 && 2 * left_over < batch_size);
    return Examples::steps_per_epoch(batch_size) - (is_too_few ? 1 : 0);
  }

 private:
  Dataset images_;
  Normalization normalization_;
  ImageBatching batching_;
};

// A GPU pays for each kernel however small it is, so this uses as few as it can.
Tensor is_right(const Tensor& logits, const Tensor& labels) {
  static const auto equal = formula::compile("if(a <= b, if(b <= a, 1, 0), 0)", {"a", "b"});
  const Tensor hits = argmax(logits, 1);
  launch<&Backend::map>(hits.device(), equal->value, {view(hits), view(labels)}, {view(hits)});
  // Where a logit is NaN, the network has given no answer, even if argmax hits the label. In
  // training, that ends the run anyway.
  return logits.requires_grad() ? hits : hits * (sum(logits <= HUGE_VAL, 1) == logits.size(1));
}

Objective classification_objective(const Recipe& recipe) {
  const auto loss = [smoothing = recipe.label_smoothing](const Tensor& logits,
                                                         const Tensor& labels) {
    return cross_entropy(logits, labels, {.label_smoothing = smoothing});
  };
  return {loss, is_right, [](const Tensor& logits, const Tensor&) { return argmax(logits, 1); }};
}

Shape shape_of_images(const ModelOptions& model, int64_t count) {
  Shape shape = model.image_shape;
  shape.insert(shape.begin(), count);
  return shape;
}

Minibatch empty_images(const ModelOptions& model, int64_t count) {
  return {Tensor::empty(shape_of_images(model, count)), Tensor::empty({count}, DType::int64)};
}

Metadata record_image_size(const ModelOptions& model) {
  const Shape& image = model.image_shape;
  require(image.size() == 3, "make_model: the image shape is {}, not (H, W, C)", image);
  Metadata metadata = {{"image_size", std::to_string(image[0])}};
  if (image[1] != image[0]) metadata["image_width"] = std::to_string(image[1]);
  return metadata;
}

SharedExamples random_images(const ModelOptions& model, int64_t count) {
  Dataset noise{Tensor::empty(shape_of_images(model, count), DType::uint8),
                Tensor::empty({count}, DType::int64)};
  Random random(0);
  for (uint8_t& pixel : noise.images.mutable_data<uint8_t>()) {
    pixel = static_cast<uint8_t>(random.bits());
  }
  for (int64_t& label : noise.labels.mutable_data<int64_t>()) label = random.below(model.classes);
  // These are the mean and the standard deviation of uniform noise.
  const auto channels = static_cast<size_t>(model.image_shape.back());
  return image_examples(noise, {std::vector(channels, 0.5), std::vector(channels, 0.29)});
}

}  // namespace

Task image_classification() {
  const auto usual_shapes = [](const DataChoice& choice) {
    const int64_t side = choice.image_size > 0 ? choice.image_size : 32;
    return DataFacts{.input_shape = {side, side, 3}, .outputs = 10};
  };
  return {.example = "image",
          .metric = {"accuracy", "%", true},
          .objective = classification_objective,
          .load = load_images,
          .empty_batch = empty_images,
          .noise = random_images,
          .describe_inputs = describe_image_inputs,
          .record_inputs = record_image_size,
          .usual_shapes = usual_shapes};
}

SharedExamples image_examples(const Dataset& images, const Normalization& normalization,
                              ImageBatching batching) {
  return std::make_shared<ImageExamples>(images, normalization, batching);
}

// The library's shorthands for this task.

Trainer::Trainer(Module& network, const Dataset& images, const Normalization& normalization,
                 const Recipe& recipe, bool replay)
    : Trainer(network, image_examples(images, normalization), classification_objective, recipe,
              replay) {
  normalization_ = normalization;
}

Evaluation Trainer::evaluate(const Dataset& images) {
  return (*make_evaluator(image_examples(images, normalization_)))();
}

// Without a replay, so that it also serves a module with hooks, or one that reads values back.
Evaluation evaluate(Module& network, const Dataset& dataset, const Normalization& normalization,
                    int64_t batch_size, const std::function<void(int64_t)>& on_progress) {
  return Evaluator(network, image_examples(dataset, normalization), classification_objective({}),
                   batch_size, false)(on_progress);
}

std::vector<EpochMetrics> fit(Module& network, const DataSplits& data, const Recipe& recipe,
                              const OnEpoch& on_epoch) {
  Recipe for_this_data = recipe;
  for_this_data.mirror = recipe.mirror.value_or(data.safe_to_mirror);
  // Weights that do not say how their pictures were framed are taken to have had them cropped.
  if (!data.framing.crop) network.metadata["crop"] = "none";
  Trainer trainer(network, data.train, data.normalization, for_this_data);
  return fit(trainer, image_examples(data.test, data.normalization), on_epoch);
}

}  // namespace wick
