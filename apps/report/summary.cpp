#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/settings/presets.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/report/sections.hpp>
#include <wick/data/catalog.hpp>
#include <wick/models/training/optimizers.hpp>

namespace wick::apps::report {
namespace {

std::string short_name(const Analysis& analysis, int activation) {
  return shorten(analysis.name(activation), 60);
}

// An activation, and how it compares with a baseline.
using Judged = std::pair<int, const Comparison*>;

// A sentence for each verdict. Where the differences would crowd it, the tables have them.
std::string verdict_sentences(const Analysis& analysis, const std::vector<Judged>& judged,
                              int baseline) {
  std::map<Verdict, std::vector<Judged>> groups;
  for (const Judged& entry : judged) {
    if (entry.second->baseline == baseline) groups[entry.second->verdict].push_back(entry);
  }

  const std::string name = short_name(analysis, baseline);
  std::string text;
  for (const auto& [verdict, entries] : groups) {
    std::vector<std::string> items;
    for (const auto& [activation, comparison] : entries) {
      std::string item = short_name(analysis, activation);
      if (std::isfinite(comparison->p_value) && entries.size() <= 4) {
        item +=
            fmt::format(" ({}{})", with_margin(comparison->difference, *comparison->metric, true),
                        items.empty() ? " " + difference_unit(*comparison->metric, true) : "");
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
      case Verdict::same:
        text += fmt::format("The same as {}: {}. ", name, list);
        break;
      case Verdict::inconclusive:
        text += fmt::format("Inconclusive against {}: {}. ", name, list);
        break;
      case Verdict::too_few_pairs:
        text += groups.size() == 1
                    ? fmt::format("No verdict against {}: that takes at least two seeds. ", name)
                    : fmt::format("Too few seeds for a verdict: {}. ", list);
        break;
      case Verdict::failed:
        text +=
            fmt::format("No verdict against {} ({}): {}. ", name, entries[0].second->failure, list);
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

std::string score_sentence(const Analysis& analysis, const Model& model) {
  const std::vector<const Entry*> ranked = model.ranked();
  const Runs& runs = ranked.front()->runs();
  const Metric& metric = model.metric;
  const Estimate score = runs.at_end(model.score);
  const bool same_seeds = std::ranges::all_of(
      ranked, [&](const Entry* entry) { return entry->runs().finished() == runs.finished(); });
  const std::string best =
      fmt::format("{} test {}{}", metric.higher_is_better ? "Highest" : "Lowest", metric.name,
                  same_seeds ? "" : ", on shared seeds");
  return fmt::format("{}{}: {}, at {}{} with {}{}.",
                     ranked.size() > 1 ? best : "Test " + metric.name,
                     model.any_failed() && runs.failed.empty() ? " of those that never failed" : "",
                     short_name(analysis, ranked.front()->activation), with_margin(score, metric),
                     metric.is_share() ? "%" : "", count_of(score.count, "seed"),
                     runs.failed.empty() ? "" : " that survived (" + failed_share(runs) + ")");
}

// The activations that pass a test, such as "silu in resnet20".
template <class Describe>
std::vector<std::string> entries_where(const Analysis& analysis, Describe detail_if_any) {
  std::vector<std::string> items;
  for (const Model& model : analysis.models) {
    const std::string where = analysis.models.size() > 1 ? " in " + model.title : "";
    for (const Entry& entry : model.entries) {
      const std::string detail = detail_if_any(entry);
      if (detail.empty()) continue;
      items.push_back(
          fmt::format("{}{} ({})", short_name(analysis, entry.activation), where, detail));
    }
  }
  return items;
}

// " --data …" and " --init …", as they were typed, or else by the names that the study knows.
std::string path_flags(const Analysis& analysis, StudyPaths paths, bool even_if_published) {
  const bool was_typed = !paths.data.empty();
  for (const Model& model : analysis.models) {
    if (!was_typed) paths.data.push_back(model.recipe->data);
    if (paths.init.empty()) paths.init = model.recipe->init;
    even_if_published |= data::find_published(model.recipe->data) == nullptr;
  }
  remove_repeats(paths.data);
  std::string flags = " --data";
  for (const std::string& data : paths.data) flags += " " + shell_quote(data);
  return (even_if_published ? flags : "") +
         (paths.init.empty() ? "" : " --init " + shell_quote(paths.init));
}

// For each family whose best rate is at an edge, the flags that go one step beyond it.
std::vector<std::string> wider_grids(const Analysis& analysis) {
  std::map<std::string, std::pair<std::set<std::string>, std::set<double>>> families;
  for (const Model& model : analysis.models) {
    auto& [models, rates] = families[family_key(model.recipe->model)];
    for (const Entry& entry : model.entries) {
      if (!entry.rate_at_edge()) continue;
      const double best = entry.runs().lr;
      const double inner = entry.trials[entry.chosen == 0 ? 1 : entry.chosen - 1].lr;
      models.insert(unambiguous_name(model.recipe->model));
      rates.insert(rounded(best * std::clamp(best / inner, 1.0 / 3, 3.0), 3));
    }
  }
  std::vector<std::string> flags;
  for (const auto& [family, wanted] : families) {
    if (wanted.second.empty()) continue;
    flags.push_back(fmt::format(" --models {} --lr {}", fmt::join(wanted.first, " "),
                                fmt::join(wanted.second, " ")));
  }
  return flags;
}

// The families' whole recipes on new seeds, for the functions that a screen has not ruled out.
std::string confirming_flags(const Analysis& analysis) {
  std::set<int> hopeful;
  for (const auto& [activation, comparison, models] : analysis.comparisons()) {
    if (comparison.verdict != Verdict::worse && comparison.verdict != Verdict::failed)
      hopeful.insert(activation);
  }
  std::vector<std::string> models;
  for (const Model& model : analysis.models)
    models.push_back(unambiguous_name(model.recipe->model));
  remove_repeats(models);
  std::string baselines;
  std::string functions;
  for (int i = 0; i < std::ssize(analysis.activations); ++i) {
    const std::string word = " " + shell_quote(analysis.activations[i].text);
    if (i < analysis.baselines) baselines += word;
    if (i < analysis.baselines || hopeful.empty() || hopeful.contains(i)) functions += word;
  }
  int64_t seed = 0;
  for (const RunRecord& run : analysis.study.runs) seed = std::max(seed, run.settings.seed + 1);
  return fmt::format(
      " --models {} --activations{} --baseline{} --seed {} --seeds 10 --until-settled{}",
      fmt::join(models, " "), functions, baselines, seed,
      analysis.study.match_scale ? "" : " --no-match-scale");
}

}  // namespace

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

Provenance provenance(const StudyRecord& study) {
  std::map<std::string, int> versions;
  std::map<std::string, int> hardware;
  for (const RunRecord& run : study.runs) {
    for (const std::string& version : run.versions) ++versions[version];
    for (const Hardware& machine : run.hardware) ++hardware[machine.text()];
  }
  const auto listed = [](const std::map<std::string, int>& counts) {
    std::vector<std::string> items;
    items.reserve(counts.size());
    for (const auto& [value, count] : counts) {
      items.push_back(fmt::format("{} ({})", value, count_of(count, "run")));
    }
    return items;
  };
  return {listed(versions), listed(hardware)};
}

std::vector<std::pair<std::string, std::string>> next_steps(const Analysis& analysis,
                                                            const StudyPaths& paths) {
  std::vector<std::pair<std::string, std::string>> steps;
  const std::string again =
      "wick study --out " + shell_quote(paths.folder) + path_flags(analysis, paths, false);
  if (!analysis.runs_to_train().empty()) return {{"To finish the study:", again}};
  for (const std::string& flags : wider_grids(analysis))
    steps.emplace_back("To try a learning rate beyond the best:", again + flags);
  if (preset_named(analysis.study.preset).asks_to_confirm) {
    steps.emplace_back(
        "To confirm this, with the whole recipes and new seeds:",
        "wick study" + path_flags(analysis, paths, true) + confirming_flags(analysis));
    return steps;
  }
  std::set<int> needed;
  for (const auto& [activation, comparison, models] : analysis.comparisons()) {
    if (comparison.verdict == Verdict::inconclusive && models.size() == 1)
      needed.insert(comparison.seeds_needed());
  }
  if (needed.empty()) return steps;
  const bool some_stay = needed.erase(most_seeds) > 0;
  if (needed.empty()) {
    steps.emplace_back(
        "More seeds are unlikely to settle what is inconclusive: the differences are too small for "
        "this test set.",
        "");
    return steps;
  }
  const int least = *needed.begin();
  const std::string most = needed.size() > 1 ? fmt::format(" to {}", *needed.rbegin()) : "";
  steps.emplace_back(
      fmt::format("Settling {}what is inconclusive would take about {}{} seeds in all:",
                  some_stay ? "some of " : "", least, most),
      fmt::format("{} --seeds {}", again, least));
  return steps;
}

std::string describe_recipe(const Model& model) {
  const RunSettings& recipe = *model.recipe;
  std::set<double> rates;
  for (const Entry& entry : model.entries) rates.insert(entry.runs().lr);
  const bool tuned = std::ranges::any_of(model.entries, &Entry::rate_was_tuned);
  std::string rate = fmt::format("at rate {}", fmt::join(rates, " or "));
  if (tuned) rate = "at each activation’s best rate";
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

std::vector<Paragraph> answers(const Analysis& analysis) {
  std::vector<Paragraph> paragraphs;
  const auto verdicts = [&](const std::vector<Judged>& judged) {
    std::string text;
    for (int baseline = 0; baseline < analysis.baselines; ++baseline) {
      text += verdict_sentences(analysis, judged, baseline);
    }
    return text;
  };
  std::vector<Judged> overall;
  for (const Combined& all : analysis.overall) {
    if (all.comparison.has_results()) overall.emplace_back(all.activation, &all.comparison);
  }
  if (!overall.empty()) {
    paragraphs.push_back(
        {verdicts(overall) +
             "Each difference is a mean over the models that have both activations.",
         Paragraph::Kind::answer, "Across all models."});
  }
  for (const Model& model : analysis.models) {
    if (!model.any_done()) {
      const char* why = model.any_failed() ? "without failing" : "yet";
      paragraphs.push_back({fmt::format("No run of {} has finished {}.", model.title, why),
                            Paragraph::Kind::answer});
      continue;
    }
    std::vector<Judged> judged;
    for (const Entry* entry : model.ranked()) {
      for (const Comparison& comparison : entry->comparisons)
        judged.emplace_back(entry->activation, &comparison);
    }
    paragraphs.push_back({verdicts(judged) + score_sentence(analysis, model),
                          Paragraph::Kind::answer,
                          fmt::format("{}, after {}.", model.shown_name, describe_recipe(model))});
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

  if (const std::string& caution = preset_named(study.preset).caution; !caution.empty())
    add(caution);
  if (finished < std::ssize(study.runs) && analysis.runs_to_train().empty()) {
    add(fmt::format("Functions stopped training once their verdicts were in, after {} of {}.",
                    finished, count_of(std::ssize(study.runs), "run")));
  } else if (finished < std::ssize(study.runs)) {
    std::string text = fmt::format(
        "The study is unfinished: this covers {} of its {}. An early verdict needs stronger "
        "evidence.",
        finished, count_of(std::ssize(study.runs), "run"));
    for (const Model& model : analysis.models) {
      std::vector<std::string> missing;
      for (const Entry& entry : model.entries) {
        if (entry.runs().finished() == 0) missing.push_back(short_name(analysis, entry.activation));
      }
      if (missing.empty() || missing.size() == model.entries.size()) continue;
      text += fmt::format(" In {} there is nothing yet for {}.", model.title, list_of(missing));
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
  if (std::ranges::any_of(analysis.comparisons(), [](const Combined& one) {
        return one.comparison.difference.count > 1 && one.comparison.difference.examples == 0;
      })) {
    add("Some runs have no outcome for each test example, so their intervals and verdicts leave "
        "out the luck of the test set.");
  }
  size_t failures = 0;
  const std::vector<std::string> failed = entries_where(analysis, [&](const Entry& entry) {
    std::vector<std::string> shares;
    for (const Runs& runs : entry.trials) {
      failures += runs.failed.size();
      if (runs.failed.empty()) continue;
      shares.push_back(failed_share(runs) +
                       (entry.trials.size() > 1 ? fmt::format(" at rate {}", runs.lr) : ""));
    }
    return list_of(shares);
  });
  if (failures > 0)
    add(fmt::format("{} of {} failed: {}.", failures, count_of(finished, "run"), list_of(failed)));
  const std::vector<std::string> at_edge = entries_where(analysis, [](const Entry& entry) {
    if (!entry.rate_at_edge()) return std::string();
    return fmt::format("{}, the {}", entry.runs().lr, entry.chosen == 0 ? "lowest" : "highest");
  });
  if (!at_edge.empty()) {
    add(fmt::format("The best rate is the lowest or the highest tried for {}.", list_of(at_edge)));
  }
  const auto [versions, hardware] = provenance(study);
  if (versions.size() > 1) {
    add(
        fmt::format("The runs come from different versions of wick, which may itself cause "
                    "differences: {}.",
                    list_of(versions)));
  }
  if (hardware.size() > 1) {
    add(fmt::format(
        "The runs used different hardware, so their recorded times cannot be compared: {}.",
        list_of(hardware)));
  }
  return paragraphs;
}

}  // namespace wick::apps::report
