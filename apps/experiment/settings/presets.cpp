#include <algorithm>

#include <wick/apps/experiment/settings/presets.hpp>

namespace wick::apps {

const std::vector<Preset>& presets() {
  // Those of "Better Than ReLU?"
  static const Preset::Activations published = {"relu",  "silu",  "cosx",    "maxsig",
                                                "prelu", "lrelu", "softplus"};
  static const std::vector<Preset> table = {
      {.name = "quick",
       .activations = published,
       .models = {"resnet8"},
       // Three passes are too few to overfit, or to gain from augmentation.
       .settings = Json::parse(R"({
         "data": "fashion-mnist", "limit": 10000, "test_limit": 2000, "epochs": 3, "batch_size": 64,
         "optimizer": "adam", "schedule": "cosine", "augment": false})"),
       .rates = {0.01},
       .caution =
           "This is a demonstration: its runs are too short to show which activation is better.",
       .next_step = "The real study, on CIFAR-10, takes hours on a CPU:\n\n"
                    "  wick data get cifar10\n"
                    "  wick study --preset paper"},
      {.name = "screen",
       .activations = {"silu"},
       .models = {"airbench64", "llama4x128"},
       // The rate falls to 0, so the norms' statistics do not lag.
       .settings = {{"precise_norm", false}},
       .seeds = 5,
       .baselines = {"gelu", "relu"},
       .data = {"cifar10", "shakespeare"},
       .family_settings = Json::parse(R"({
         "airbench64": {"epochs": 1, "batch_size": 250, "validation": 2000},
         "llama4x128": {"steps": 200, "validation": 256}})"),
       .caution = "This is a screen of small networks, trained briefly, so a lead may only be a "
                  "faster start.",
       .asks_to_confirm = true,
       .rounds = true},
      {.name = "screen 0.2",
       .activations = {"gelu", "silu", "mish", "squared_relu", "telu"},
       .models = {"resnet8", "wrn10-2", "vit4x64"},
       .settings = Json::parse(R"({
         "data": "cifar10", "limit": 10000, "test_limit": 2000, "epochs": 4, "batch_size": 64,
         "schedule": "cosine", "augment": false})"),
       .seeds = 3,
       .baselines = {"relu"},
       .caution = "This is a screen, and it proves little: small networks trained briefly, on few "
                  "seeds. A lead here may only be a faster start."},
      {.name = "paper",
       .activations = published,
       .models = {"resnet20", "resnet32", "resnet44", "resnet56"},
       .further_activations = {{"resnet20", {"lsilu", "silu0.5", "silu1.5", "silu2.0"}}},
       .groups = {{"silu", "relu"},
                  {"silu", "cosx", "maxsig"},
                  {"silu", "prelu", "lrelu", "softplus"}}},
      {.name = "converged",
       .activations = {"relu", "silu"},
       .settings = Json::parse(
           R"({"optimizer": "sgd", "weight_decay": 5e-4, "schedule": "cosine", "epochs": 30})")}};
  return table;
}

const Preset& preset_named(const std::string& name) {
  static const Preset none;
  const auto found = std::ranges::find(presets(), name, &Preset::name);
  return found == presets().end() ? none : *found;
}

}  // namespace wick::apps
