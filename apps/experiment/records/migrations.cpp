#include <algorithm>
#include <map>
#include <set>

#include <wick/apps/experiment/machine.hpp>
#include <wick/apps/experiment/records/migrations.hpp>
#include <wick/core/support/text.hpp>

// Release 0.1.0 wrote version 1 of everything. Release 0.2.0 wrote version 2 of runs, searches and
// checkpoints, and version 3 of studies. Version 2 only added keys.

namespace wick::apps {
namespace {

// Three settings said how images were read and batched, and 0.1.0 had neither them nor precise
// scores. They now go to the task, which still reads such a run's data as its release did.
void migrate_settings(Json& settings) {
  if (!settings.contains("precise_norm")) settings["precise_norm"] = false;
  const Json first = {{"data_rules", 1}, {"skip_lone_image", false}, {"resized_crop", false}};
  for (const auto& [key, value] : first.items()) {
    const std::string text = settings.value(key, value).dump();
    settings.erase(key);
    settings["reading"][key] = text;
  }
}

// "a + b" was a list.
std::vector<std::string> split_list(const std::string& joined) {
  std::vector<std::string> items;
  for (size_t start = 0; start < joined.size(); start += items.back().size() + 3) {
    items.push_back(joined.substr(start, joined.find(" + ", start) - start));
  }
  return items;
}

// Hardware was prose: "AMD EPYC, 2 threads", or a GPU's name and then any use of TF32.
Hardware parse_hardware(const std::string& text) {
  const size_t comma = std::min(text.rfind(", "), text.size());
  const std::string name = text.substr(0, comma);
  const std::string ending = text.substr(comma);
  if (ending == ", TF32") return {name, 0, Tf32::everywhere};
  if (ending == ", TF32 convolutions") return {name, 0, Tf32::convolutions};
  const std::vector<int64_t> threads =
      numbers_in(ending, ending.ends_with('s') ? ", # threads" : ", # thread");
  return threads.empty() ? Hardware{text} : Hardware{name, threads[0]};
}

void migrate_run(int64_t version, Json& file) {
  if (version != 2) return;
  migrate_settings(file.at("settings"));
  for (const char* key : {"version", "hardware", "host"})
    file[key] = split_list(file.value(key, ""));
  for (Json& hardware : file["hardware"]) hardware = parse_hardware(hardware);
}

void migrate_search(int64_t version, Json& file) {
  if (version != 2) return;
  migrate_settings(file.at("recipe"));
  for (Json& trial : file.at("trials")) trial["hardware"] = parse_hardware(trial.at("hardware"));
}

// The file did not say what the user chose, so that is whatever is not the default. The settings
// left out here may have come from the data or the weights.
Json choices_in(const RunSettings& recipe, const Json& runs) {
  const std::set<std::string> derived = {"mirror", "validation", "split_seed", "precise_norm"};
  Json chosen = Json::object();
  for (const Setting& setting : setting_table()) {
    if (setting.is_shared() && !derived.contains(setting.key) &&
        setting.of(recipe) != setting.of({})) {
      chosen[setting.key] = setting.of(recipe);
    }
  }
  std::set<double> rates;
  for (const Json& run : runs) rates.insert(run.at("lr").get<double>());
  if (rates != std::set{Recipe{.optimizer = recipe.optimizer}.lr}) chosen["lr"] = rates;
  return chosen;
}

// A look was a number of seeds. It came just before the runs that went beyond that number.
Json looks_at_seeds(const Json& counts, const Json& runs, int64_t epochs) {
  Json looks = Json::array();
  std::map<std::string, int64_t> seeds;
  std::set<std::string> models;
  int64_t listed = 0;
  int64_t previous = 0;
  for (const Json& run : runs) {
    const int64_t before =
        seeds[run.at("model").dump() + run.at("activation").dump() + run.at("lr").dump()]++;
    if (before != previous && std::count(counts.begin(), counts.end(), Json(before)) > 0) {
      looks.push_back({{"runs", listed}, {"epochs", std::vector(models.size(), epochs)}});
    }
    previous = before;
    models.insert(run.at("model").dump());
    ++listed;
  }
  return looks;
}

// Versions 1 and 2 had one data set, and one recipe for all models.
void give_each_model_a_recipe(Json& file) {
  RunSettings settings;
  read_field(file, "recipe", settings);
  Json recipe = file["recipe"];
  Json recipes = Json::array();
  std::set<std::string> models;
  for (Json& run : file.at("runs")) {
    run["data"] = settings.data;
    recipe["model"] = run.at("model");
    if (models.insert(recipe["model"].dump()).second) recipes.push_back(recipe);
  }
  for (Json& timing : file.at("timings")) {
    timing["data"] = settings.data;
    for (Json& timed : timing.at("activations")) timed["seconds_per_inference"] = Json::array();
  }
  const Json runs = file["runs"];
  file.update({{"recipes", recipes},
               {"chosen", choices_in(settings, runs)},
               {"looks", looks_at_seeds(file.value("looks", Json::array()), runs, settings.epochs)},
               {"shows_deviation", false}});
}

void migrate_study(int64_t version, Json& file) {
  if (version == 2) give_each_model_a_recipe(file);
  if (version != 3) return;
  if (file.at("preset") == "screen") file["preset"] = "screen 0.2";
  for (Json& recipe : file.at("recipes")) {
    // Recipes that lack this key have not chosen against precise scores.
    if (!recipe.value("precise_norm", true)) file.at("chosen")["precise_norm"] = false;
    migrate_settings(recipe);
  }
}

}  // namespace

const JsonFormat run_format{3, migrate_run};
const JsonFormat study_format{4, migrate_study};
const JsonFormat search_format{3, migrate_search};

// Version 1 numbers the optimizer's tensors, as in "optimizer.0.exp_avg". The numbers count the
// parameters in the order of the file itself, so they mean the same after modules are reordered.
void migrate_checkpoint(NamedTensors& tensors, const RunSettings& settings) {
  const auto skips = settings.reading.find("skip_lone_image");
  require(skips != settings.reading.end() && skips->second == "false", "it belongs to another run");
  constexpr std::string_view prefix = "optimizer.";
  std::vector<std::string> parameters;
  for (const auto& [name, tensor] : tensors) {
    const bool is_buffer = name.ends_with(".running_mean") || name.ends_with(".running_var") ||
                           name.ends_with(".num_batches_tracked");
    if (!is_buffer && !name.starts_with(prefix)) parameters.push_back(name);
  }
  for (auto& [name, tensor] : tensors) {
    if (!name.starts_with(prefix)) continue;
    const size_t digits = name.rfind('.') - prefix.size();
    const int64_t index = parse_integer(name.substr(prefix.size(), digits)).value_or(-1);
    require(index >= 0 && index < std::ssize(parameters), "{} belongs to no parameter", name);
    name.replace(prefix.size(), digits, parameters[index]);
  }
}

}  // namespace wick::apps
