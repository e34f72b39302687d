#include <wick/apps/experiment/settings/settings.hpp>

namespace wick::apps {
namespace {

Recipe default_recipe(const RunSettings& chosen, bool chose_optimizer) {
  if (chose_optimizer) return {.optimizer = chosen.optimizer};
  // A classifier alone learns in few passes, and bears a high rate.
  if (chosen.freeze) return {.epochs = 8, .lr = 0.02, .schedule = "cosine"};
  const Family& family = family_of(chosen.model);
  return chosen.init.empty() ? family.recipe : family.fine_tuning;
}

}  // namespace

RunSettings merge_settings(const SettingSources& sources) {
  Json chosen = sources.weights;
  for (const Json* source : {&sources.stored, &sources.preset, &sources.flags}) {
    chosen.update(*source);
  }
  RunSettings settings;
  const auto apply_choices = [&] {
    for (const Setting& setting : setting_table()) {
      if (chosen.contains(setting.key)) setting.read(chosen, settings);
    }
  };
  apply_choices();  // which decide whose recipe lies under them
  static_cast<Recipe&>(settings) = default_recipe(settings, chosen.contains("optimizer"));
  apply_choices();

  if (settings.momentum == 0 && !chosen.contains("nesterov")) settings.nesterov = false;
  settings.model = model_name(settings.model);
  settings.metric = settings.task().metric;
  settings.example = settings.task().example;
  return settings;
}

}  // namespace wick::apps
