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

// What to know before trusting the answer, and what to do next.

namespace wick::apps::report {
namespace {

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
      const std::set<double> tried = entry.rates();
      const double best = entry.runs().lr;
      const double inner = best == *tried.begin() ? *++tried.begin() : *++tried.rbegin();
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
  std::set<std::string> models;
  for (const Model& model : analysis.models) models.insert(unambiguous_name(model.recipe->model));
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
  if (!analysis.study.table.empty()) return steps;
  // A program with a family of its own has recorded its name.
  const std::string first = analysis.study.commands.empty() ? "" : analysis.study.commands[0];
  const std::string study =
      (first.empty() ? program_name : first.substr(0, first.find(" study"))) + " study";
  const std::string again =
      study + " --out " + shell_quote(paths.folder) + path_flags(analysis, paths, false);
  if (!analysis.runs_to_train().empty()) return {{"To finish the study:", again}};
  for (const std::string& flags : wider_grids(analysis))
    steps.emplace_back("To try a learning rate beyond the best:", again + flags);
  if (preset_named(analysis.study.preset).asks_to_confirm) {
    steps.emplace_back("To confirm this, with the whole recipes and new seeds:",
                       study + path_flags(analysis, paths, true) + confirming_flags(analysis));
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
    add(
        fmt::format("The study is unfinished: this covers {} of its {}. An early verdict needs "
                    "stronger evidence.",
                    finished, count_of(std::ssize(study.runs), "run")));
  }
  if (analysis.unscored > 0) {
    add(fmt::format(
        "Left out: {} with no precise score. Running the study again scores those that kept their "
        "weights. For the rest, delete the run's folder to train it again, or give "
        "--no-precise-norm.",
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
    add("Runs that have no outcome for each test example give intervals and verdicts that leave "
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
    return entry.rate_at_edge() ? fmt::to_string(entry.runs().lr) : "";
  });
  if (!at_edge.empty())
    add(fmt::format("The best learning rate is the lowest or the highest tried for {}.",
                    list_of(at_edge)));
  const std::vector<std::string> versions = provenance(study).versions;
  if (versions.size() > 1) {
    add(
        fmt::format("The runs come from different versions of wick, which may itself cause "
                    "differences: {}.",
                    list_of(versions)));
  }
  return paragraphs;
}

}  // namespace wick::apps::report
