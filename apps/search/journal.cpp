#include <cmath>

#include <wick/apps/common/machine.hpp>
#include <wick/apps/search/journal.hpp>
#include <wick/core/require.hpp>

namespace wick::apps::search {
namespace {

constexpr int journal_version = 1;

}  // namespace

Json::Members to_members(const Trial& trial) {
  return {{"formula", trial.formula},
          {"seed", trial.seed},
          {"steps", trial.steps},
          {"on_test", trial.on_test}};
}

Trial read_trial(const Json& json) {
  return {json.at("formula").string(), json.at("seed").integer(), json.at("steps").integer(),
          json.at("on_test").boolean()};
}

Json::Members to_members(const Trial& trial, const Outcome& outcome) {
  Json::Members members = to_members(trial);
  members.insert(members.end(), {{"accuracy", outcome.accuracy},
                                 {"loss", outcome.loss},
                                 {"diverged_step", outcome.diverged_step},
                                 {"train_losses", outcome.train_losses},
                                 {"train_seconds", outcome.train_seconds},
                                 {"elapsed_seconds", outcome.elapsed_seconds}});
  if (outcome.ranks > 1) members.emplace_back("ranks", outcome.ranks);
  return members;
}

Outcome read_outcome(const Json& json) {
  const Trial trial = read_trial(json);
  Outcome outcome{.accuracy = json.at("accuracy").number(),
                  .loss = json.at("loss").number(),
                  .diverged_step = json.at("diverged_step").integer(),
                  .train_seconds = json.at("train_seconds").number(),
                  .elapsed_seconds = json.at("elapsed_seconds").number()};
  for (const Json& loss : json.at("train_losses").elements()) {
    outcome.train_losses.push_back(loss.number());
  }
  if (json.has("ranks")) outcome.ranks = json.at("ranks").integer();
  const bool scored = outcome.accuracy >= 0 && outcome.accuracy <= 1 && std::isfinite(outcome.loss);
  require((outcome.diverged() ? outcome.diverged_step <= trial.steps : scored) &&
              std::isfinite(outcome.train_seconds + outcome.elapsed_seconds) && outcome.ranks > 0,
          "a trial has an impossible outcome");
  return outcome;
}

Journal::Journal(const std::filesystem::path& folder, const RunSettings& recipe, const Plan& plan)
    : path_(folder / "search.json"), recipe_(recipe), plan_(plan) {
  if (!std::filesystem::exists(path_)) return;
  RunSettings stored_recipe;
  Plan stored_plan;
  read_json_file(path_, journal_version, [&](const Json& json) {
    stored_recipe = settings_from_json(json.at("recipe"));
    stored_plan.strategy = json.at("strategy").string();
    stored_plan.units = json.at("units").integer();
    records_ = json.at("trials").elements();
    for (const Json& record : records_) outcomes_.emplace(read_trial(record), read_outcome(record));
  });

  const auto require_same = [&](const char* flag, const auto& was, const auto& is) {
    require(was == is, "{} was started with {} {}, not {}.\nUse that, or another --out.",
            folder.string(), flag, was, is);
  };
  require_same("--strategy", stored_plan.strategy, plan.strategy);
  require_same("--units", stored_plan.units, plan.units);
  require_same("--epochs", stored_recipe.epochs, recipe.epochs);
  require_same_settings(stored_recipe, recipe, 0, folder.string());
}

const Outcome* Journal::find(const Trial& trial) const {
  const auto found = outcomes_.find(trial);
  return found == outcomes_.end() ? nullptr : &found->second;
}

void Journal::add(const Trial& trial, const Outcome& outcome, const std::string& hardware,
                  const std::string& host) {
  outcomes_.emplace(trial, outcome);
  Json::Members record = to_members(trial, outcome);
  record.emplace_back("hardware", hardware);
  if (!host.empty()) record.emplace_back("host", host);
  records_.push_back(Json::object(record));
  save();
}

void Journal::save() const {
  write_json_file(path_, journal_version,
                  {{"version", version()},
                   {"strategy", plan_.strategy},
                   {"units", plan_.units},
                   {"budget", plan_.budget},
                   {"minutes", plan_.minutes},
                   {"finalists", plan_.finalists},
                   {"seeds", plan_.final_seeds},
                   {"recipe", to_json(recipe_)},
                   {"trials", records_}});
}

}  // namespace wick::apps::search
