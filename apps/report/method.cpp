#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <wick/apps/report/sections.hpp>
#include <wick/models/training/optimizers.hpp>

namespace wick::apps::report {
namespace {

// Such as "10 epochs of Adam at rate 0.001 on CIFAR-10".
std::string describe_recipe(const Model& model) {
  const RunSettings& recipe = *model.recipe;
  std::set<double> rates;
  for (const Entry& entry : model.entries) rates.insert(entry.runs().lr);
  const bool tuned = std::ranges::any_of(model.entries, &Entry::rate_was_tuned);
  std::string rate = fmt::format("at learning rate {}", fmt::join(rates, " or "));
  if (tuned) rate = "at each activation’s best learning rate";
  std::vector<std::string> extras;
  if (recipe.schedule != "constant")
    extras.push_back(fmt::format("a {} schedule", recipe.schedule));
  if (recipe.weight_decay > 0)
    extras.push_back(fmt::format("weight decay {}", recipe.weight_decay));
  if (recipe.warmup_share > 0)
    extras.push_back(fmt::format("warm-up over {:.3g}% of the run", 100 * recipe.warmup_share));
  if (recipe.beta2 != Recipe().beta2)
    extras.push_back(fmt::format("a second decay of {}", recipe.beta2));
  for (const auto& [value, words] : {std::pair(recipe.warmup, "warm-up until epoch"),
                                     std::pair(recipe.label_smoothing, "label smoothing"),
                                     std::pair(recipe.clip_grad, "gradients clipped at"),
                                     std::pair(recipe.dropout, "dropout")}) {
    if (value > 0) extras.push_back(fmt::format("{} {}", words, value));
  }
  if (!extras.empty()) rate += " with " + list_of(extras) + ",";
  const std::string part =
      recipe.limit > 0 ? count_of(recipe.train_examples, recipe.example) + " of " : "";
  return fmt::format("{} of {} {} on {}{}",
                     count_of(recipe.time_after(recipe.epochs), recipe.time_unit()),
                     optimizer_kind(recipe.optimizer).title, rate, part, model.shown_data);
}

std::string describe_training(const RunSettings& recipe) {
  std::string text =
      fmt::format("Training used {} in batches of {}",
                  count_of(recipe.train_examples, recipe.example), recipe.examples_per_step());
  if (recipe.uses("context"))
    text += fmt::format(", each passage of {} tokens", recipe.input_shape[0]);
  text += recipe.shuffle ? ", shuffled" : ", in order";
  if (recipe.augment && recipe.uses("augment"))
    text +=
        recipe.mirror.value_or(false) ? ", cropped and mirrored at random" : ", cropped at random";
  if (recipe.optimizer == "sgd")
    text +=
        fmt::format(", with {}momentum {}", recipe.nesterov ? "Nesterov’s " : "", recipe.momentum);
  text += recipe.weight_decay > 0 ? ". " : ". There was no weight decay. ";
  if (!recipe.init.empty())
    text += fmt::format("Every run started from the weights {}. ", recipe.init);
  const std::optional<NetworkCost> network = network_cost(recipe);
  if (recipe.init.empty() && network && !family_of(recipe.model).first_weights.empty())
    text += fmt::format("The first weights were {}. ", family_of(recipe.model).first_weights);
  if (recipe.freeze) text += "Only the classifier learned. ";
  if (recipe.cutout > 0)
    text += fmt::format("A square of {} pixels was cut out of each image. ", recipe.cutout);
  if (recipe.validation > 0) text += fmt::format("Another {} were held out. ", recipe.validation);
  text += fmt::format("Results are those after the last {}, on {}", recipe.time_unit(),
                      count_of(recipe.test_examples, "test " + recipe.example));
  if (recipe.uses("context"))
    return text +
           (recipe.steps > 0 ? ". The earlier points of a curve are on at most 128 of them." : ".");
  if (!network || !network->has_batch_norm) return text + ".";
  return text + (recipe.precise_norm ? ", with the norms’ statistics recomputed for the final "
                                       "weights. The learning curves use their running statistics."
                                     : ", with the norms’ running statistics.");
}

// A paragraph for each way of training, which names its models if the study has several ways.
void add_recipes(Document& document, const Analysis& analysis) {
  std::vector<std::pair<std::string, std::vector<std::string>>> recipes;
  for (const Model& model : analysis.models) {
    const std::string text = describe_recipe(model) + ". " + describe_training(*model.recipe);
    if (recipes.empty() || recipes.back().first != text) recipes.push_back({text, {}});
    recipes.back().second.push_back(model.shown_name);
  }
  for (const auto& [text, models] : recipes) {
    document.add(Paragraph{
        fmt::format("Each run{} is {}", recipes.size() > 1 ? " of " + list_of(models) : "", text)});
  }
}

std::string describe_statistics(const Analysis& analysis) {
  std::string text = analysis.study.shows_deviation
                         ? "In the tables, the ± after a mean score or loss is the standard "
                           "deviation over seeds. Every other ±"
                         : "Every ±";
  const bool is_table = !analysis.study.table.empty();
  text += " and every band is a 95% interval for the mean, from Student’s t. ";
  if (!is_table)
    text += "One seed gives all activations the same first weights, order and augmentation. ";
  text += "Differences are taken seed by seed.";
  if (analysis.score_tests == 0) return text;
  std::set<std::string> margins;
  for (const Model& model : analysis.models) {
    if (model.margin > 0)
      margins.insert(fmt::format("±{:g} {}", model.margin * model.metric.scale(),
                                 difference_unit(model.metric, true)));
  }
  const std::vector<Combined> all = analysis.comparisons();
  if (std::ranges::any_of(
          all, [](const Combined& one) { return one.comparison.difference.examples > 0; })) {
    text +=
        " A difference’s interval also covers the luck of the test set, by the part of each "
        "example’s difference that seeds share.";
  }
  text += fmt::format(
      " A verdict is a two-sided test at 5%, with Holm’s correction over the study’s {}. The "
      "intervals are not corrected.",
      count_of(analysis.score_tests, "comparison"));
  if (!is_table)
    text += " With more than three seeds, a fifth of the 5% goes to the readings before the last.";
  if (std::ranges::any_of(all, [](const Combined& one) { return one.comparison.versions > 1; }))
    text += " Where constants were chosen, p is multiplied by the number of choices.";
  if (!margins.empty())
    text += fmt::format(" “Same” means within {}, by the same test.", fmt::join(margins, " or "));
  if (!analysis.study.looks.empty()) {
    text += fmt::format(
        " The study grew {} after it had results. A comparison that has gained runs or epochs k "
        "times has its p multiplied by k(k + 1).",
        count_of(std::ssize(analysis.study.looks), "time"));
  }
  return text;
}

}  // namespace

void add_method(Document& document, const Analysis& analysis) {
  const StudyRecord& study = analysis.study;
  if (!study.table.empty()) {
    document.add(Paragraph{fmt::format("The {} were read from {}. {}",
                                       count_of(std::ssize(study.runs), "run"), study.table,
                                       describe_statistics(analysis))});
    return;
  }
  add_recipes(document, analysis);
  document.add(Paragraph{describe_statistics(analysis)});
  if (const auto [versions, hardware] = provenance(study); !versions.empty()) {
    document.add(Paragraph{
        fmt::format("Trained with wick {}. Hardware: {}.", list_of(versions), list_of(hardware))});
  }
  document.add(Paragraph{study.commands.size() == 1 ? "The command was:" : "The commands were:"});
  document.add(Commands{study.commands});
}

}  // namespace wick::apps::report
