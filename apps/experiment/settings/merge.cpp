#include <algorithm>
#include <utility>

#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/catalog.hpp>

namespace wick::apps {
namespace {

Recipe default_recipe(const RunSettings& chosen, bool chose_optimizer) {
  const Family& family = family_of(chosen.model);
  const Recipe& usual = chosen.init.empty() ? family.recipe : family.fine_tuning;
  // A length in steps suits only the batch size that it came with.
  if (chose_optimizer && usual.steps > 0) {
    return {.batch_size = usual.batch_size, .optimizer = chosen.optimizer, .steps = usual.steps};
  }
  if (chose_optimizer) return {.optimizer = chosen.optimizer};
  // A classifier alone learns in few passes, and bears a high rate.
  return chosen.freeze && chosen.uses("freeze")
             ? Recipe{.epochs = 8, .lr = 0.02, .schedule = "cosine"}
             : usual;
}

// Later sources override earlier ones, also where they say the same thing in another unit.
Json overlay(const SettingSources& sources) {
  Json chosen = Json::object();
  for (const Json* source : {&sources.weights, &sources.stored, &sources.preset, &sources.flags}) {
    if (source->contains("epochs")) chosen["steps"] = 0;
    if (source->contains("warmup") || source->contains("warmup_share")) {
      chosen.update({{"warmup", 0}, {"warmup_share", 0}});
    }
    chosen.update(*source);
  }
  const data::PublishedData* published = data::find_published(chosen.value("data", ""));
  if (published != nullptr && published->is_text()) chosen.emplace("model", "llama4x128");
  return chosen;
}

}  // namespace

RunSettings merge_settings(const SettingSources& sources) {
  const Json chosen = overlay(sources);
  RunSettings settings;
  settings.model = model_name(chosen.value("model", settings.model));
  settings.metric = settings.task().metric;
  settings.example = settings.task().example;
  const auto apply_choices = [&] {
    for (const Setting& setting : setting_table()) {
      if (setting.key != "model" && chosen.contains(setting.key)) setting.read(chosen, settings);
    }
  };
  apply_choices();  // which decide whose recipe lies under them
  const Recipe usual = default_recipe(settings, chosen.contains("optimizer"));
  static_cast<Recipe&>(settings) = usual;
  apply_choices();
  // What means nothing to the task keeps its default, and so tells no two runs apart.
  for (const Setting& setting : setting_table()) {
    if (!settings.uses(setting.key)) setting.read({{setting.key, setting.of({})}}, settings);
  }

  if (settings.momentum == 0 && !chosen.contains("nesterov")) settings.nesterov = false;
  // A run of a few steps may be shorter than the family's warm-up, which keeps its share.
  if (settings.steps > 0 && !chosen.contains("warmup")) {
    settings.warmup_share += std::exchange(settings.warmup, 0) / static_cast<double>(usual.epochs);
  }
  settings.epochs = settings.stages();
  return settings;
}

Json parse_warmup(const std::string& text) {
  const bool is_share = text.ends_with('%');
  const double number = parse_double(text.substr(0, text.size() - (is_share ? 1 : 0))).value_or(-1);
  require(number >= 0 && number <= (is_share ? 100 : 1e6),
          "--warmup takes a number of epochs, such as 0.5, or a share of the run, such as 5%, "
          "not \"{}\"",
          text);
  return {{"warmup", is_share ? 0 : number}, {"warmup_share", is_share ? number / 100 : 0}};
}

void require_flags_apply(const Json& flags, const std::vector<std::string>& models) {
  require(!flags.contains("epochs") || !flags.contains("steps"),
          "give --epochs or --steps, not both");
  for (const Setting& setting : setting_table()) {
    const auto uses = [&](const std::string& model) {
      return merge_settings({.flags = {{"model", model}}}).uses(setting.key);
    };
    require(!flags.contains(setting.key) || std::ranges::any_of(models, uses),
            "{} does not apply to {}. Leave it out.", setting.flag(), models[0]);
  }
}

}  // namespace wick::apps
