#include <algorithm>
#include <map>

#include <wick/apps/experiment/settings/settings.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/models/training/optimizers.hpp>

namespace wick {

// NOLINTNEXTLINE(misc-use-anonymous-namespace): JSON looks for it in Metric's own namespace
static void from_json(const apps::Json& json, Metric& metric) {
  apps::read_field(json, "name", metric.name);
  apps::read_field(json, "unit", metric.unit);
  apps::read_field(json, "higher_is_better", metric.higher_is_better);
}

}  // namespace wick

namespace wick::apps {
namespace {

const RunSettings& defaults() {
  static const RunSettings settings;
  return settings;
}

Json json_of(const auto& value) { return value; }
Json json_of(const std::optional<bool>& value) { return value ? Json(*value) : Json(); }
Json json_of(const Metric& metric) {
  return {
      {"name", metric.name}, {"unit", metric.unit}, {"higher_is_better", metric.higher_is_better}};
}

std::vector<std::string> optimizer_names() {
  std::vector<std::string> names;
  for (const OptimizerKind& kind : optimizer_kinds()) names.push_back(kind.name);
  return names;
}

// Whether a step's rate is the same however long the run is.
bool can_be_extended(const RunSettings& settings) {
  return settings.schedule == "constant" && settings.warmup_share == 0;
}

std::string change_of(const Setting& setting, const Json& was, const Json& is) {
  if (!setting.of(defaults()).is_boolean()) {
    return fmt::format("{} was {}, and now is {}", setting.flag(), json_text(was), json_text(is));
  }
  const bool is_given = is != setting.of(defaults());
  return setting.flag() + (is_given ? " was not given, and now is" : " was given, and now is not");
}

std::string file_change(const std::string& flag, const std::string& was, const std::string& is) {
  if (was == is) return fmt::format("{} {} has other contents than it had", flag, is);
  return fmt::format(R"({} was "{}", and now is "{}")", flag, was, is);
}

}  // namespace

// Default folders are named by a checksum of these rows, so new ones go at the end.
const std::vector<Setting>& setting_table() {
  using S = RunSettings;
  using enum Setting::Scope;
  using enum Setting::Identity;
  constexpr double any = HUGE_VAL;
  // clang-format off
  static const std::vector<Setting> table = {
      {"model", &S::model, run, always, "The network, such as resnet20"},
      {"activation", &S::activation, run, always, "A built-in's name, or a formula in x"},
      {"lr", &S::lr, run, always, "The learning rate (sgd: 0.1, muon: 0.01)", 0},
      {"seed", &S::seed, run, always,
       "Decides first weights, order and augmentation (default: 0)", 0, 1e15},
      {"epochs", &S::epochs, family, always, "Passes over the training data", 1, 1e6},
      {"batch_size", &S::batch_size, family, always, "Images or passages in a step", 1, 1e6},
      {"optimizer", &S::optimizer, family, always,
       "Naming one replaces the recipe of the model's family with the defaults shown here",
       -any, any, optimizer_names()},
      {"momentum", &S::momentum, family, always, "For sgd", 0, 1},
      {"weight_decay", &S::weight_decay, family, always,
       "For all but the activations' parameters", 0},
      {"schedule", &S::schedule, family, always, "step divides the rate by 10 at 50% and at 75%",
       -any, any, {"constant", "step", "cosine", "linear"}},
      {"shuffle", &S::shuffle, family, always, "Keep the examples in order"},
      {"augment", &S::augment, family, always, "Neither crop nor mirror"},
      {"mirror", &S::mirror, data, always,
       "Mirror half the images (default: only those of published data sets)"},
      {"kernels", &S::kernels},
      {"init", &S::init, run, always,
       "Start from these weights: a file, a folder or hf:OWNER/NAME"},
      {"init_checksum", &S::init_checksum},
      {"data", &S::data, run, always,
       "cifar10, cifar100, fashion-mnist, shakespeare, enwik8, or a path"},
      {"data_checksum", &S::data_checksum},
      {"limit", &S::limit, data, always, "Use the first N training examples", 1},
      {"test_limit", &S::test_limit, data, always, "Use the first N test examples", 1},
      {"validation", &S::validation, data, always,
       "Hold N training examples out, and score them too", 0},
      {"image_size", &S::image_size, data, always, "For a folder of pictures (default: 32)", 1},
      {"split_seed", &S::split_seed, data, always,
       "Picks the test images of a folder that has none", 0},
      {"train_images", &S::train_examples},
      {"test_images", &S::test_examples},
      {"image_shape", &S::input_shape},
      {"classes", &S::outputs},
      {"precise_norm", &S::precise_norm, study, never,
       "Save and score the norms' running statistics, as PyTorch does"},
      {"nesterov", &S::nesterov, family, unless_default, "For sgd"},
      {"warmup", &S::warmup, family, unless_default,
       "Epochs over which the rate rises; may be a fraction, or a share of the run such as 5%", 0, 1e6},
      {"label_smoothing", &S::label_smoothing, family, unless_default, "As in PyTorch", 0, 1},
      {"clip_grad", &S::clip_grad, family, unless_default,
       "The largest norm of all gradients together", 0},
      {"dropout", &S::dropout, family, unless_default,
       "Its probability, for the models that have it", 0, 1},
      {"cutout", &S::cutout, family, unless_default,
       "Set a random N×N square of each image to the mean", 0, 1e6},
      {"freeze", &S::freeze, family, unless_default, "With --init, train the classifier alone"},
      {"steps", &S::steps, family, unless_default, "The run's length, in place of --epochs", 1, 1e12},
      {"warmup_share", &S::warmup_share, family, unless_default},
      {"beta2", &S::beta2, family, unless_default, "The decay of Adam's second moment", 0, 0.999999},
      {"context", &S::context, family, unless_default,
       "Tokens in a passage (default: 64, unless the weights say)", 1, 1e6},
      {"vocabulary", &S::vocabulary, data, unless_default,
       "For files of tokens (default: one more than the largest)", 2, 65536},
      {"init_metadata", &S::init_metadata, fact, never},
      {"content", &S::content, fact, never},
      {"reading", &S::reading, fact, never},
      {"metric", &S::metric, fact, never},
      {"typed", &S::typed, fact, never},
      {"scale", &S::scale, fact, never},
      {"variant", &S::variant, fact, never},
      {"example", &S::example, fact, never}};
  // clang-format on
  return table;
}

bool RunSettings::uses(const std::string& key) const {
  // By what the task calls an example.
  static const std::map<std::string, std::string> owners = {
      {"augment", "image"},    {"mirror", "image"},      {"cutout", "image"},
      {"image_size", "image"}, {"split_seed", "image"},  {"freeze", "image"},
      {"context", "passage"},  {"vocabulary", "passage"}};
  return !owners.contains(key) || owners.at(key) == example;
}

Json Setting::of(const RunSettings& settings) const {
  return std::visit([&](auto pointer) { return json_of(settings.*pointer); }, member);
}

void Setting::read(const Json& object, RunSettings& settings) const {
  std::visit([&](auto pointer) { read_field(object, key, settings.*pointer); }, member);
  require(choices.empty() || std::ranges::count(choices, object[key].get<std::string>()) > 0,
          "there is no {} called {}", key, json_text(object[key]));
}

std::string Setting::flag() const {
  if (key == "warmup_share") return "--warmup";
  std::string name = (of(defaults()) == Json(true) ? "--no-" : "--") + key;
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string Setting::as_typed(const RunSettings& settings) const {
  const Json value = of(settings);
  if (value == false && of(defaults()).is_null()) return " --no-" + flag().substr(2);
  if (key == "warmup_share") return fmt::format(" --warmup {:.6g}%", 100 * settings.warmup_share);
  if (value.is_boolean()) return " " + flag();
  return " " + flag() + " " + (value.is_string() ? value.get<std::string>() : json_text(value));
}

void to_json(Json& json, const RunSettings& settings) {
  for (const Setting& setting : setting_table()) json[setting.key] = setting.of(settings);
}

void from_json(const Json& json, RunSettings& settings) {
  for (const Setting& setting : setting_table()) {
    if (setting.identity == Setting::Identity::always || json.contains(setting.key)) {
      setting.read(json, settings);
    }
  }
  require(settings.epochs > 0 && settings.examples_per_step() > 0 && settings.outputs > 0 &&
              !settings.input_shape.empty() && settings.stages() == settings.epochs,
          "its settings describe no run");
}

std::string settings_checksum(RunSettings settings) {
  using enum Setting::Identity;
  if (can_be_extended(settings)) settings.epochs = 0;
  Json json;
  for (const Setting& setting : setting_table()) {
    const Json value = setting.of(settings);
    const bool is_default = value == setting.of(defaults());
    if (setting.identity == always || (setting.identity == unless_default && !is_default)) {
      json[setting.key] = value;
    }
  }
  return Checksum().add(json_text(json)).hex();
}

void require_same_settings(const RunSettings& stored, const RunSettings& wanted,
                           int64_t epochs_done, const std::string& folder) {
  if (stored == wanted) return;
  RunSettings allowed = stored;
  if (can_be_extended(stored) && wanted.epochs >= epochs_done) allowed.epochs = wanted.epochs;
  // Files are compared by checksum, below.
  allowed.init = wanted.init;
  allowed.data = wanted.data;

  std::vector<std::string> changes;
  for (const Setting& setting : setting_table()) {
    const Json was = setting.of(allowed);
    const Json is = setting.of(wanted);
    const bool is_typed = setting.scope != Setting::Scope::fact || setting.key == "kernels";
    if (is_typed && setting.identity != Setting::Identity::never && was != is) {
      changes.push_back(change_of(setting, was, is));
    }
  }
  if (stored.init_checksum != wanted.init_checksum) {
    changes.push_back(file_change("--init", stored.init, wanted.init));
  } else if (!stored.init_metadata.empty() && stored.init_metadata != wanted.init_metadata) {
    changes.emplace_back("--init has other class names, or another mean or std, than it had");
  }
  if (stored.data_checksum != wanted.data_checksum) {
    changes.push_back(file_change("--data", stored.data, wanted.data));
  }
  if (changes.empty()) return;

  const char* on_epochs = allowed.epochs == wanted.epochs
                              ? ""
                              : "\n--epochs can be raised for a constant schedule only, without a "
                                "warm-up in %, and not set below what is done.";
  fail("{} was started with other settings:\n  {}{}\nUse those settings, or another --out.", folder,
       fmt::to_string(fmt::join(changes, "\n  ")), on_epochs);
}

}  // namespace wick::apps
