#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/report/sections.hpp>

namespace wick::apps::report {
namespace {

// "a, b and c". The tables have the rest of a long list.
std::string list_of(std::vector<std::string> items) {
  constexpr size_t most = 12;
  if (items.size() > most) {
    const std::string rest = fmt::format("{} more", items.size() - most + 1);
    items.resize(most);
    items.back() = rest;
  }
  if (items.size() < 2) return fmt::to_string(fmt::join(items, ""));
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string short_name(const Analysis& analysis, int activation) {
  return shorten(analysis.name(activation), 60);
}

// "about 5 seeds", "about 5 to 18 seeds" or "about 5 to over 1000 seeds".
std::string seeds_wanted_by_all(const std::vector<const Entry*>& entries, int baseline) {
  const auto needed = [&](const Entry* entry) { return entry->against(baseline)->seeds_needed(); };
  const auto [least, most] = std::ranges::minmax(entries, {}, needed);
  if (needed(least) == needed(most)) return seeds_wanted(*most->against(baseline));
  return fmt::format("about {} to {}{} seeds", needed(least),
                     needed(most) < most_seeds ? "" : "over ", needed(most));
}

// A sentence for each verdict. Where the differences would crowd it, the tables have them.
std::string verdict_sentences(const Analysis& analysis, const Model& model, int baseline) {
  std::map<Verdict, std::vector<const Entry*>> groups;
  for (const Entry* entry : model.ranked()) {
    const Comparison* comparison = entry->against(baseline);
    if (comparison != nullptr) groups[comparison->verdict].push_back(entry);
  }

  const std::string name = short_name(analysis, baseline);
  std::string text;
  for (const auto& [verdict, entries] : groups) {
    std::vector<std::string> items;
    for (const Entry* entry : entries) {
      const Comparison& comparison = *entry->against(baseline);
      std::string item = short_name(analysis, entry->activation);
      if (std::isfinite(comparison.p_value) && entries.size() <= 4) {
        item += fmt::format(" ({}{})", with_margin(comparison.difference, 100, 2, true),
                            items.empty() ? " points" : "");
      }
      items.push_back(item);
    }
    const std::string list = list_of(items);
    switch (verdict) {
      case Verdict::better:
        text += fmt::format("Better than {}: {}. ", name, list);
        break;
      case Verdict::worse:
        text += fmt::format("Worse than {}: {}. ", name, list);
        break;
      case Verdict::cannot_tell:
        text += fmt::format("Can't tell from {}: {}; {} would tell. ", name, list,
                            seeds_wanted_by_all(entries, baseline));
        break;
      case Verdict::too_few_pairs:
        text += groups.size() == 1
                    ? fmt::format("No verdict against {}: that takes at least two seeds. ", name)
                    : fmt::format("Too few seeds for a verdict: {}. ", list);
        break;
      case Verdict::diverged:
        text += model.find(baseline)->runs().diverged.empty()
                    ? fmt::format("No verdict against {}, because runs diverged: {}. ", name, list)
                    : fmt::format("No verdict against {}, because its own runs diverged. ", name);
        break;
      case Verdict::other_rates:
        text += fmt::format(
            "No verdict against {}, which tried other rates: {}. Give all the same --lr. ", name,
            list);
        break;
    }
  }
  return text;
}

std::string accuracy_sentence(const Analysis& analysis, const Model& model) {
  const std::vector<const Entry*> ranked = model.ranked();
  const Runs& runs = ranked.front()->runs();
  const Estimate accuracy = runs.at_end(&EpochMetrics::test_accuracy);
  const bool same_seeds = std::ranges::all_of(
      ranked, [&](const Entry* entry) { return entry->runs().finished() == runs.finished(); });
  const char* highest =
      same_seeds ? "Highest test accuracy" : "Highest test accuracy, seed for seed";
  return fmt::format(
      "{}{}: {}, at {}% with {}{}.", ranked.size() > 1 ? highest : "Test accuracy",
      model.any_diverged() && runs.diverged.empty() ? " of those that never diverged" : "",
      short_name(analysis, ranked.front()->activation), with_margin(accuracy, 100, 2),
      count_of(accuracy.count, "seed"),
      runs.diverged.empty() ? "" : " that survived (" + diverged_share(runs) + ")");
}

// The activations that pass a test, such as "silu in resnet20".
template <class Describe>
std::vector<std::string> entries_where(const Analysis& analysis, Describe detail_if_any) {
  std::vector<std::string> items;
  for (const Model& model : analysis.models) {
    const std::string where = analysis.models.size() > 1 ? " in " + model.name : "";
    for (const Entry& entry : model.entries) {
      const std::string detail = detail_if_any(entry);
      if (detail.empty()) continue;
      items.push_back(
          fmt::format("{}{} ({})", short_name(analysis, entry.activation), where, detail));
    }
  }
  return items;
}

// Each version or hardware, with how many runs used it. A resumed run can count for several.
std::vector<std::string> tally(const StudyRecord& study, std::string RunRecord::* field) {
  std::map<std::string, int> counts;
  for (const RunRecord& run : study.runs) {
    const std::string& joined = run.*field;
    for (size_t start = 0; start < joined.size();) {
      const size_t end = std::min(joined.find(" + ", start), joined.size());
      ++counts[joined.substr(start, end - start)];
      start = end + 3;
    }
  }
  std::vector<std::string> items;
  items.reserve(counts.size());
  for (const auto& [value, count] : counts) {
    items.push_back(fmt::format("{} ({})", value, count_of(count, "run")));
  }
  return items;
}

std::string describe_training(const RunSettings& recipe) {
  std::string text = fmt::format("Training used {} in batches of {}",
                                 count_of(recipe.train_images, "image"), recipe.images_per_step());
  text += recipe.shuffle ? ", shuffled" : ", in order";
  if (recipe.augment)
    text +=
        recipe.mirror.value_or(false) ? ", cropped and mirrored at random" : ", cropped at random";
  if (recipe.optimizer == "sgd")
    text +=
        fmt::format(", with {}momentum {}", recipe.nesterov ? "Nesterov’s " : "", recipe.momentum);
  text += recipe.weight_decay > 0 ? ". " : ". There was no weight decay. ";
  if (!recipe.init.empty()) text += fmt::format("Every run started from {}. ", recipe.init);
  if (recipe.validation > 0) text += fmt::format("Another {} were held out. ", recipe.validation);
  return text + fmt::format("Results are those after the last epoch, on {}, with {}.",
                            count_of(recipe.test_images, "test image"),
                            recipe.precise_norm
                                ? "the norms’ statistics recomputed for the final weights. The "
                                  "learning curves use their running statistics"
                                : "the norms’ running statistics");
}

}  // namespace

std::string seeds_wanted(const Comparison& comparison) {
  return fmt::format("{} {} seeds", comparison.seeds_needed() < most_seeds ? "about" : "over",
                     comparison.seeds_needed());
}

std::string describe_recipe(const Analysis& analysis) {
  const RunSettings& recipe = analysis.study.recipe;
  std::set<double> rates;
  bool tuned = false;
  for (const Model& model : analysis.models) {
    for (const Entry& entry : model.entries) {
      rates.insert(entry.runs().lr);
      tuned = tuned || entry.rate_was_tuned;
    }
  }
  std::string rate = fmt::format("at rate {}", fmt::join(rates, " or "));
  if (tuned) rate = "at each activation’s best rate";
  std::vector<std::string> extras;
  if (recipe.schedule != "constant")
    extras.push_back(fmt::format("a {} schedule", recipe.schedule));
  if (recipe.weight_decay > 0)
    extras.push_back(fmt::format("weight decay {}", recipe.weight_decay));
  for (const auto& [value, words] : {std::pair(recipe.warmup, "warm-up until epoch"),
                                     std::pair(recipe.label_smoothing, "label smoothing"),
                                     std::pair(recipe.clip_grad, "gradients clipped at"),
                                     std::pair(recipe.dropout, "dropout")}) {
    if (value > 0) extras.push_back(fmt::format("{} {}", words, value));
  }
  const std::map<std::string, const char*> optimizer_names = {
      {"sgd", "SGD"}, {"adam", "Adam"}, {"adamw", "AdamW"}};
  if (!extras.empty()) rate += " with " + list_of(extras);
  const std::string part = recipe.limit > 0 ? count_of(recipe.train_images, "image") + " of " : "";
  return fmt::format("{} of {} {} on {}{}", count_of(recipe.epochs, "epoch"),
                     optimizer_names.at(recipe.optimizer), rate, part, recipe.data);
}

std::vector<Paragraph> answers(const Analysis& analysis) {
  const std::string recipe = describe_recipe(analysis);
  std::vector<Paragraph> paragraphs;
  for (const Model& model : analysis.models) {
    if (!model.any_done()) {
      const char* why = model.any_diverged() ? "without diverging" : "yet";
      paragraphs.push_back(
          {fmt::format("No run of {} has finished {}.", model.name, why), Paragraph::Kind::answer});
      continue;
    }
    std::string text;
    for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
      text += verdict_sentences(analysis, model, baseline);
    }
    paragraphs.push_back({text + accuracy_sentence(analysis, model), Paragraph::Kind::answer,
                          fmt::format("{}, after {}.", model.name, recipe)});
  }
  return paragraphs;
}

std::vector<Paragraph> cautions(const Analysis& analysis) {
  const StudyRecord& study = analysis.study;
  std::vector<Paragraph> paragraphs;
  const auto add = [&](const std::string& text) {
    paragraphs.push_back({text, Paragraph::Kind::caution});
  };
  const auto runs_with = [&](RunStatus status) {
    return std::ranges::count(study.runs, status, &RunRecord::status);
  };
  const int64_t finished = std::ssize(study.runs) - runs_with(RunStatus::unfinished);

  if (study.preset == "quick") {
    add("This is a demonstration: its runs are too short to show which activation is better.");
  }
  if (finished < std::ssize(study.runs)) {
    std::string text = fmt::format("The study is unfinished: this covers {} of its {}.", finished,
                                   count_of(std::ssize(study.runs), "run"));
    for (const Model& model : analysis.models) {
      std::vector<std::string> missing;
      for (const Entry& entry : model.entries) {
        if (entry.runs().finished() == 0) missing.push_back(short_name(analysis, entry.activation));
      }
      if (missing.empty() || missing.size() == model.entries.size()) continue;
      text += fmt::format(" In {} there is nothing yet for {}.", model.name, list_of(missing));
    }
    add(text);
  }
  if (analysis.unscored > 0) {
    add(fmt::format(
        "Left out: {} with no precise score. Running the study again scores those that kept their "
        "weights. "
        "For the rest, delete the run's folder to train it again, or give --no-precise-norm.",
        count_of(analysis.unscored, "run")));
  }
  if (analysis.repeats > 0) {
    add(
        fmt::format("Left out: {} whose seed changed nothing, since these runs neither start from "
                    "random weights, shuffle nor augment.",
                    count_of(analysis.repeats, "run")));
  }
  const std::vector<std::string> diverged = entries_where(analysis, [](const Entry& entry) {
    std::vector<std::string> shares;
    for (const Runs& runs : entry.rates) {
      if (runs.diverged.empty()) continue;
      shares.push_back(
          fmt::format("{}/{}{}", runs.diverged.size(), runs.finished(),
                      entry.rates.size() > 1 ? fmt::format(" at rate {}", runs.lr) : ""));
    }
    return list_of(shares);
  });
  if (!diverged.empty()) {
    add(fmt::format("{} of {} diverged: {}. A number marked † covers only the runs that survived.",
                    runs_with(RunStatus::diverged), count_of(finished, "run"), list_of(diverged)));
  }
  const std::vector<std::string> at_edge = entries_where(analysis, [](const Entry& entry) {
    if (!entry.rate_at_edge()) return std::string();
    return fmt::format("{}, the {}", entry.runs().lr, entry.chosen == 0 ? "lowest" : "highest");
  });
  if (!at_edge.empty()) {
    add(
        fmt::format("The best rate is at the edge of the list for {}. A rate beyond it may suit "
                    "more: add one with --lr.",
                    list_of(at_edge)));
  }
  if (const auto versions = tally(study, &RunRecord::version); versions.size() > 1) {
    add(
        fmt::format("The runs come from different versions of wick, which may itself cause "
                    "differences: {}.",
                    list_of(versions)));
  }
  if (const auto hardware = tally(study, &RunRecord::hardware); hardware.size() > 1) {
    add(fmt::format(
        "The runs used different hardware, so their recorded times cannot be compared: {}.",
        list_of(hardware)));
  }
  return paragraphs;
}

void add_method(Document& document, const Analysis& analysis) {
  const StudyRecord& study = analysis.study;
  document.add(Paragraph{fmt::format("Each run is {}. {}", describe_recipe(analysis),
                                     describe_training(study.recipe))});
  std::string method =
      "Every ± and every band is a 95% interval for the mean, from Student’s t. One seed gives all "
      "activations the same initial weights, order and augmentation, so differences are taken seed "
      "by seed. The intervals cover the luck of the seed, and not that of the test set.";
  if (analysis.accuracy_tests > 0) {
    method += " A verdict is a two-sided paired t-test at 5%";
    if (analysis.accuracy_tests > 1) {
      method += fmt::format(
          ", with Holm’s correction over the study’s {} comparisons of accuracy; the intervals are "
          "not corrected",
          analysis.accuracy_tests);
    }
    method +=
        ". The seeds that would tell are those, in all, that would detect the difference seen four "
        "times in five: a rough guide.";
  }
  if (!study.looks.empty()) {
    method += fmt::format(
        " The study gave verdicts at {} seeds before it grew, so at its k-th look p is multiplied "
        "by k(k − 1).",
        fmt::join(study.looks, ", "));
  }
  document.add(Paragraph{method});

  if (const auto versions = tally(study, &RunRecord::version); !versions.empty()) {
    document.add(Paragraph{fmt::format("Trained with wick {}. Hardware: {}.", list_of(versions),
                                       list_of(tally(study, &RunRecord::hardware)))});
  }
  document.add(Paragraph{study.commands.size() == 1 ? "The command was:" : "The commands were:"});
  document.add(Commands{study.commands});
}

}  // namespace wick::apps::report
