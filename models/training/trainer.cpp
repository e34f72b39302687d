#include <algorithm>
#include <cmath>

#include <wick/core/autograd.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/stopwatch.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/models/training/fit.hpp>
#include <wick/models/training/optimizers.hpp>
#include <wick/models/training/passes.hpp>
#include <wick/models/training/support.hpp>
#include <wick/models/training/trainer.hpp>
#include <wick/optim/schedule.hpp>

namespace wick {
namespace {

Schedule parse_schedule(const std::string& name) {
  if (name == "constant") return Schedule::constant;
  if (name == "step") return Schedule::step;
  if (name == "linear") return Schedule::linear;
  require(name == "cosine", "the schedule is constant, step, cosine or linear, not '{}'", name);
  return Schedule::cosine;
}

// A formula such as if(x > 0, x, 0) turns NaN into 0, so a finite loss does not prove this.
bool has_finite_weights(const Module& network) {
  const NoGrad no_grad;
  const Unobserved unobserved;
  return std::ranges::all_of(network.state_dict(), [](const NamedTensor& named) {
    // 0 times infinity or NaN is NaN.
    return !is_floating(named.tensor.dtype()) || sum(named.tensor * 0).item() == 0;
  });
}

}  // namespace

double share_of_warmup(const Recipe& recipe, int64_t steps_per_epoch) {
  const int64_t length = recipe.steps_after(recipe.stages(), steps_per_epoch);
  return recipe.warmup_share +
         recipe.warmup * static_cast<double>(steps_per_epoch) / static_cast<double>(length);
}

// A schedule that is cut short keeps its shape.
double rate_at(const Recipe& recipe, int64_t step, int64_t total_steps, int64_t steps_per_epoch) {
  const auto total = static_cast<double>(total_steps);
  const double epochs =
      recipe.steps > 0 ? static_cast<double>(recipe.steps) / static_cast<double>(steps_per_epoch)
                       : static_cast<double>(recipe.epochs);
  const double warmup_steps = recipe.warmup * (total / epochs) + recipe.warmup_share * total;
  return scheduled_lr(parse_schedule(recipe.schedule), recipe.lr, step, total_steps, warmup_steps);
}

Trainer::Trainer(Module& network, SharedExamples examples,
                 const std::function<Objective(const Recipe&)>& objective, const Recipe& recipe,
                 bool replay)
    : network_(network),
      examples_(std::move(examples)),
      objective_(objective(recipe)),
      test_objective_(objective({})),
      recipe_(recipe),
      replay_(replay),
      groups_(make_optimizers(recipe, network)),
      tally_(std::make_unique<Tally>(device_of(network))),
      steps_per_epoch_(examples_->steps_per_epoch(recipe.batch_size)),
      total_steps_(steps_after(recipe.stages())) {
  require(recipe.epochs > 0, "the number of epochs must be positive, not {}", recipe.epochs);
  require(recipe.steps >= 0, "the number of steps must be positive, not {}", recipe.steps);
  parse_schedule(recipe.schedule);  // refuses an unknown one before any step
  train_on(network, examples_);
  if (!network.is_training()) network.train();
  for (const auto& [name, module] : network.named_modules()) {
    if (auto* dropout = dynamic_cast<Dropout*>(module)) dropouts_.push_back(dropout);
    if (auto* fitted = dynamic_cast<StartsFromData*>(module)) fitted->start_from(*examples_);
  }
}

Trainer::~Trainer() = default;

void Trainer::train_on(Module& module, const SharedExamples& examples) {
  step_function_ = std::make_unique<BatchFunction>(examples, recipe_, device_of(network_), replay_,
                                                   [this, &module](const Minibatch& batch) {
                                                     take_step(module, batch);
                                                     return Tensor();
                                                   });
}

void Trainer::freeze_before(Module& head, const std::function<void(int64_t)>& on_progress) {
  head_ = &head;
  const bool drops =
      std::ranges::any_of(dropouts_, [](const Dropout* dropout) { return dropout->p() > 0; });
  if (recipe_.augment || recipe_.cutout > 0 || drops) return;
  if (const auto features = features_of(network_, head, examples_, recipe_.batch_size, on_progress))
    train_on(head, features);
}

void Trainer::take_step(Module& module, const Minibatch& batch) {
  const Tensor outputs = module(batch.inputs);
  const Tensor loss = objective_.loss(outputs, batch.targets);
  tally_->add(objective_, loss, outputs, batch.targets);
  for (const ParameterGroup& group : groups_) group.optimizer->zero_grad();
  loss.backward();
  if (recipe_.clip_grad > 0) clip_grad_norm(network_.parameters(), recipe_.clip_grad);
  for (const ParameterGroup& group : groups_) group.optimizer->step();
  // A GPU's graphs share their memory, which gradients that outlive a step would spoil.
  if (!loss.device().is_cpu()) network_.zero_grad();
}

void Trainer::advance(int64_t steps) {
  for (const int64_t stop = step_ + steps; step_ < stop; ++step_) {
    const double lr = rate_at(recipe_, step_, total_steps_, steps_per_epoch_);
    for (const ParameterGroup& group : groups_) {
      const double own = lr * group.rate_factor;
      if (own != group.optimizer->lr()) group.optimizer->set_lr(own);
    }
    for (Dropout* dropout : dropouts_) dropout->set_step(step_);
    (*step_function_)(step_ / steps_per_epoch_, step_ % steps_per_epoch_);
  }
}

Training Trainer::train(int64_t steps, const std::function<void()>& on_step) {
  // Reading the tally makes a GPU drain its queue, so there it is read seldom.
  const int64_t steps_between_reads = device_of(network_).is_cpu() ? 1 : 64;
  const int64_t first_step = step_;
  const Stopwatch stopwatch;
  tally_->clear();
  Tally::Totals totals;
  double examples = 0;
  for (int64_t done = 1; done <= steps; ++done) {
    if (on_step) on_step();
    examples += static_cast<double>(step_function_->size_of(step_ % steps_per_epoch_));
    advance(1);
    if (done % steps_between_reads != 0 && done != steps) continue;
    totals = tally_->read();
    if (totals.finite_steps < done) {
      return {NAN, NAN, stopwatch.seconds(), first_step + totals.finite_steps + 1};
    }
  }
  return {totals.loss / examples, totals.score / examples, stopwatch.seconds(),
          has_finite_weights(network_) ? 0 : step_};
}

std::unique_ptr<Evaluator> Trainer::make_evaluator(const SharedExamples& examples) const {
  const int64_t batch_size = std::min<int64_t>(recipe_.batch_size, 128);
  const SharedExamples features =
      head_ ? features_of(network_, *head_, examples, batch_size) : nullptr;
  return std::make_unique<Evaluator>(features ? *head_ : network_, features ? features : examples,
                                     test_objective_, batch_size, replay_);
}

Evaluation Trainer::evaluate(const SharedExamples& examples) {
  std::unique_ptr<Evaluator>& evaluator = evaluators_[examples];
  if (!evaluator) evaluator = make_evaluator(examples);
  return (*evaluator)();
}

bool Trainer::finish(const std::function<void()>& on_batch) {
  return recipe_.precise_norm &&
         recompute_norm_statistics(network_, examples_, recipe_, on_batch, replay_);
}

// The optimizer numbers its parameters. Their names are safer, as modules may be reordered.
NamedTensors Trainer::state_dict() const {
  NamedTensors state = network_.state_dict();
  for (const ParameterGroup& group : groups_) {
    for (const auto& [name, tensor] : group.optimizer->state_dict()) {
      const size_t dot = name.find('.');
      if (dot == std::string::npos) continue;  // a setting, which the recipe decides
      const NamedTensor& parameter = group.parameters.at(std::stoul(name));
      if (!parameter.tensor.requires_grad()) continue;
      state.push_back({"optimizer." + parameter.name + name.substr(dot), tensor});
    }
  }
  return state;
}

void Trainer::restore(const NamedTensors& state, int64_t step) {
  copy_by_name(state, state_dict(), "trainer");
  step_ = step;
}

std::vector<EpochMetrics> fit(Trainer& trainer, const SharedExamples& test,
                              const OnEpoch& on_epoch) {
  const Recipe& recipe = trainer.recipe();
  require(share_of_warmup(recipe, trainer.steps_per_epoch()) <= 1,
          "fit: the warm-up counts epochs, and {} is longer than the training", recipe.warmup);
  std::vector<EpochMetrics> history;
  for (int64_t epoch = 1; epoch <= recipe.stages(); ++epoch) {
    const Training training =
        trainer.train(trainer.steps_after(epoch) - trainer.steps_after(epoch - 1));
    require(training.diverged_step == 0,
            "fit: training diverged: the loss or a weight was not finite at step {}",
            training.diverged_step);
    if (epoch == recipe.stages()) trainer.finish();
    const Evaluation score = test ? trainer.evaluate(test) : Evaluation{NAN, NAN, {}};
    history.push_back(
        {epoch, training.loss, training.accuracy, score.loss, score.accuracy, training.seconds});
    if (on_epoch) on_epoch(history.back());
  }
  return history;
}

// Without a replay, since a user's loss may read values back.
std::vector<EpochMetrics> fit(Module& network, const Tensor& inputs, const Tensor& targets,
                              const Objective::Function& loss, const Recipe& recipe,
                              const OnEpoch& on_epoch) {
  require(loss != nullptr, "fit: the loss is empty");
  require(recipe.label_smoothing == 0 && recipe.cutout == 0 && !recipe.mirror.value_or(false),
          "fit: label_smoothing, cutout and mirror are for a data set of images. With tensors, put "
          "them in your loss or your network");
  const auto objective = [&](const Recipe&) { return Objective{loss}; };
  Trainer trainer(network, tensor_examples(inputs, targets), objective, recipe, false);
  return fit(trainer, nullptr, on_epoch);
}

}  // namespace wick
