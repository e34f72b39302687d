#include <doctest/doctest.h>

#include <wick/apps/experiment/settings/presets.hpp>
#include <wick/apps/experiment/settings/settings.hpp>

namespace wick::apps {
namespace {

TEST_CASE("settings: defaults, family, weights, stored study, preset and flags, in rising order") {
  struct Row {
    const char *weights, *stored, *preset, *flags, *expected;
  };
  // clang-format off
  const Row rows[] = {
      {"", "", "", "", R"("model": "resnet20", "optimizer": "adam", "lr": 0.001, "epochs": 10)"},
      // The family's recipe, under whatever else is said.
      {"", "", "", R"("model": "WRN-16-1")",
       R"("model": "wrn16-1", "optimizer": "sgd", "lr": 0.1, "nesterov": true)"},
      {"", R"("schedule": "step")", "", R"("model": "mlp1x4")",
       R"("schedule": "step", "optimizer": "adamw", "warmup": 0.5)"},
      // Each source over the one before it, and only for its own keys.
      {R"("split_seed": 1)", "", "", "", R"("split_seed": 1)"},
      {R"("split_seed": 1)", R"("split_seed": 2)", "", "", R"("split_seed": 2)"},
      {"", R"("epochs": 2, "limit": 5)", R"("epochs": 3)", "", R"("epochs": 3, "limit": 5)"},
      {"", R"("epochs": 2)", R"("epochs": 3, "augment": false)", R"("epochs": 4)",
       R"("epochs": 4, "augment": false)"},
      // A flag that repeats the default is still a choice.
      {"", "", R"("epochs": 3)", R"("epochs": 10, "model": "mlp1x4", "warmup": 0)",
       R"("epochs": 10, "warmup": 0)"},
      // An optimizer from any source leaves the family's recipe out, and brings its own rate.
      {"", "", "", R"("model": "mlp1x4", "optimizer": "sgd")",
       R"("lr": 0.1, "schedule": "constant", "weight_decay": 0)"},
      {"", "", R"("optimizer": "adam")", R"("model": "wrn16-1")",
       R"("lr": 0.001, "nesterov": false)"},
      {"", R"("optimizer": "sgd")", "", R"("lr": 0.5)", R"("optimizer": "sgd", "lr": 0.5)"},
      // Nesterov's momentum needs a momentum.
      {"", "", "", R"("model": "wrn16-1", "momentum": 0)", R"("nesterov": false)"},
      // Fine-tuning has the recipe of the weights' family, and a classifier alone has its own.
      {R"("model": "resnet18")", "", "", R"("init": "w")", R"("optimizer": "adamw", "lr": 1e-4)"},
      {R"("model": "resnet18")", "", "", R"("init": "w", "freeze": true)",
       R"("optimizer": "adam", "lr": 0.02, "epochs": 8)"}};
  // clang-format on
  const auto object = [](const std::string& members) { return parse_json("{" + members + "}"); };
  for (const Row& row : rows) {
    const Json merged = merge_settings(
        {object(row.weights), object(row.stored), object(row.preset), object(row.flags)});
    const Json expected = object(row.expected);
    for (const auto& member : expected.items()) {
      INFO(std::string(row.expected), ": ", member.key());
      CHECK(merged.at(member.key()) == member.value());
    }
  }
}

TEST_CASE("settings: every preset names only settings that exist, and models that do") {
  for (const Preset& preset : presets()) {
    const Json merged = merge_settings({.preset = preset.settings});
    for (const auto& member : preset.settings.items()) {
      CHECK(merged.at(member.key()) == member.value());
    }
    for (const std::string& model : preset.models) CHECK(model_name(model) == model);
  }
}

}  // namespace
}  // namespace wick::apps
