#include <cmath>

#include <wick/apps/experiment/records/migrations.hpp>
#include <wick/apps/experiment/search/journal.hpp>
#include <wick/core/require.hpp>

namespace wick::apps::search {

WICK_JSON_MEMBERS(Trial, formula, seed, steps, on_test)

Json trial_record(const Trial& trial, const Outcome& outcome, const Metric& metric) {
  Json record = trial;
  record.update({{metric.name, outcome.score},
                 {"loss", outcome.loss},
                 {"diverged_step", outcome.diverged_step},
                 {"train_losses", outcome.train_losses},
                 {"train_seconds", outcome.train_seconds},
                 {"elapsed_seconds", outcome.elapsed_seconds}});
  if (outcome.ranks > 1) record["ranks"] = outcome.ranks;
  return record;
}

Outcome outcome_in(const Json& record, const Metric& metric) {
  Outcome outcome;
  const auto trial = record.get<Trial>();
  read_field(record, metric.name, outcome.score);
  read_field(record, "loss", outcome.loss);
  read_field(record, "diverged_step", outcome.diverged_step);
  read_field(record, "train_losses", outcome.train_losses);
  read_field(record, "train_seconds", outcome.train_seconds);
  read_field(record, "elapsed_seconds", outcome.elapsed_seconds);
  if (record.contains("ranks")) read_field(record, "ranks", outcome.ranks);
  const bool scored = (!metric.is_share() || (outcome.score >= 0 && outcome.score <= 1)) &&
                      (trial.on_test || std::isfinite(outcome.loss));
  require((outcome.diverged() ? outcome.diverged_step <= trial.steps : scored) &&
              std::isfinite(outcome.train_seconds + outcome.elapsed_seconds) && outcome.ranks > 0,
          "a trial has an impossible outcome");
  return outcome;
}

bool began_matching_scale(const std::filesystem::path& folder, bool wanted) {
  if (!std::filesystem::exists(folder / "search.json")) return wanted;
  bool stored = false;
  search_format.read(folder / "search.json",
                     [&](const Json& json) { stored = json.value("match_scale", false); });
  require(wanted || !stored,
          "{} was started without --no-match-scale.\nKeep to that, or use another --out.",
          folder.string());
  return stored;
}

Journal::Journal(const std::filesystem::path& folder, const RunSettings& recipe, const Plan& plan)
    : path_(folder / "search.json"), recipe_(recipe), plan_(plan) {
  if (!std::filesystem::exists(path_)) return;
  RunSettings stored_recipe;
  Plan stored_plan;
  search_format.read(path_, [&](const Json& json) {
    read_field(json, "recipe", stored_recipe);
    read_field(json, "strategy", stored_plan.strategy);
    read_field(json, "units", stored_plan.units);
    read_field(json, "trials", records_);
    for (const Json& record : records_)
      outcomes_.emplace(record.get<Trial>(), outcome_in(record, stored_recipe.metric));
  });

  const auto require_same = [&](const char* flag, const auto& was, const auto& is) {
    require(was == is, "{} was started with {} {}, not {}.\nUse that, or another --out.",
            folder.string(), flag, was, is);
  };
  require_same("--strategy", stored_plan.strategy, plan.strategy);
  require_same("--units", stored_plan.units, plan.units);
  require_same("--epochs", stored_recipe.epochs, recipe.epochs);
  require(stored_recipe.precise_norm == recipe.precise_norm,
          "{} was started without --no-precise-norm.\nKeep to that, or use another --out.",
          folder.string());
  require_same_settings(stored_recipe, recipe, 0, folder.string());
}

const Outcome* Journal::find(const Trial& trial) const {
  const auto found = outcomes_.find(trial);
  return found == outcomes_.end() ? nullptr : &found->second;
}

void Journal::add(const Trial& trial, const Outcome& outcome, const Hardware& hardware,
                  const std::string& host) {
  outcomes_.emplace(trial, outcome);
  Json record = trial_record(trial, outcome, recipe_.metric);
  record["hardware"] = hardware;
  if (!host.empty()) record["host"] = host;
  records_.push_back(std::move(record));
  save();
}

void Journal::save() const {
  search_format.write(path_, {{"version", version()},
                              {"strategy", plan_.strategy},
                              {"units", plan_.units},
                              {"match_scale", plan_.match_scale},
                              {"budget", plan_.budget},
                              {"minutes", plan_.minutes},
                              {"finalists", plan_.finalists},
                              {"seeds", plan_.final_seeds},
                              {"recipe", recipe_},
                              {"trials", records_}});
}

}  // namespace wick::apps::search
