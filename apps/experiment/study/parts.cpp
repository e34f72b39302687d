#include <algorithm>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/experiment/study/study.hpp>
#include <wick/data/readers.hpp>

// Each part of a study, one family on one data set, gets its recipe and its data.

namespace wick::apps {
namespace {

// What to load, for the models of one family. There are no models if the user has named none.
struct PartRequest {
  Request request;
  std::vector<std::string> models;
  std::vector<double> rates;
  std::vector<double> rate_multiples;
  bool varies_constants = false;
};

// Multiples of the rate that the part would have had, were it new to the study.
std::vector<double> multiplied_rates(const PartRequest& part, const StudyRecord& study) {
  SettingSources sources = part.request.sources;
  sources.stored = study.chosen;
  sources.stored.erase("lr");
  std::vector<double> rates = part.rate_multiples;
  for (double& rate : rates) rate = rounded(rate * merge_settings(sources).lr);
  remove_repeats(rates);
  return rates;
}

// The stored recipes from which a part takes its settings, if the study has any such.
struct StoredDefaults {
  std::optional<RunSettings> same_data, same_family;
};

// `data` is the study's name for the part's data set, or empty if that is new.
StoredDefaults find_defaults(const StudyRecord& study, const std::string& data,
                             const Request& request) {
  const RunSettings asked = merge_settings(request.sources);
  StoredDefaults found;
  for (const RunSettings& recipe : study.recipes()) {
    const bool has_data = recipe.data == data;
    const bool has_family = family_key(recipe.model) == family_key(asked.model);
    // Another optimizer's rate and decay are no guide.
    const bool is_guide =
        !request.sources.chose("optimizer") || asked.optimizer == recipe.optimizer;
    const bool is_its_own = has_data && has_family && recipe.variant == asked.variant;
    if (is_its_own || (has_data && !found.same_data)) found.same_data = recipe;
    if (is_its_own || (has_family && is_guide && !found.same_family)) found.same_family = recipe;
  }
  return found;
}

// The part takes what the study has for its family and for its data set, and otherwise what the
// user chose for the study earlier.
PartRequest with_stored_settings(PartRequest part, const std::string& data,
                                 const StudyRecord& study) {
  const auto [same_data, same_family] = find_defaults(study, data, part.request);
  SettingSources& sources = part.request.sources;
  // A study stores no paths, and a forgotten flag should not start a new data set from scratch.
  if (same_family && data.empty()) {
    require(same_family->init.empty() || sources.chose("init"),
            "this study's runs of {} start from {}. Give --init again.", same_family->model,
            same_family->init);
  }
  if (part.rates.empty() && part.rate_multiples.empty() && !same_family)
    part.rate_multiples = study.chosen.value("lr_times", part.rate_multiples);
  if (!part.rate_multiples.empty()) part.rates = multiplied_rates(part, study);
  sources.stored = study.chosen;
  sources.stored.erase("lr");
  for (const Setting& row : setting_table()) {
    if (row.scope == Setting::Scope::family && same_family)
      sources.stored[row.key] = row.of(*same_family);
    if (row.scope == Setting::Scope::data && same_data)
      sources.stored[row.key] = row.of(*same_data);
  }

  if (part.rates.empty() && same_family) {
    const std::string family = family_key(same_family->model);
    for (const RunRecord& run : study.runs) {
      if (run.settings.data == same_family->data && family_key(run.settings.model) == family &&
          run.settings.variant == same_family->variant) {
        part.rates.push_back(run.settings.lr);
      }
    }
    remove_repeats(part.rates);
  } else if (part.rates.empty() && study.chosen.contains("lr")) {
    read_field(study.chosen, "lr", part.rates);
  }
  return part;
}

// The part reads its data set as the study in `folder` has read it.
PartRequest with_stored_data(PartRequest part, const std::string& data, const StudyRecord& study,
                             const std::filesystem::path& folder) {
  const auto [same_data, same_family] = find_defaults(study, data, part.request);
  part.request.stored = same_data;
  if (!same_data) return part;
  part.request.manifest = read_manifest(folder, *same_data);
  if (same_family != same_data ||
      same_data->variant != merge_settings(part.request.sources).variant)
    part.request.stored->data_checksum.clear();
  return part;
}

Inputs load_part(PartRequest part, Listener& listener) {
  Request& request = part.request;
  if (!part.rates.empty()) request.sources.flags["lr"] = part.rates[0];
  const bool holds_out =
      !request.sources.chose("validation") && (part.rates.size() > 1 || part.varies_constants);
  if (holds_out) request.most_held_out = INT64_MAX;
  Inputs inputs = load_inputs(request, listener);
  if (holds_out) {
    listener.note(fmt::format("{} are chosen on held-out training {}s: --validation {}.",
                              part.varies_constants ? "Constants" : "Rates", inputs.recipe.example,
                              inputs.recipe.validation));
  }
  return inputs;
}

// Whether the part's data, when it is read as a stored recipe read its own, is that recipe's data.
// Nothing if it cannot be read so.
std::optional<bool> is_data_of(const RunSettings& recipe, PartRequest part,
                               const StudyRecord& study, const std::filesystem::path& folder) {
  part.request.other_models.push_back(RunSettings().model);  // to which the flags below apply
  part.request.sources.flags["model"] = recipe.model;
  part.request.sources.flags.update(
      {{"image_size", recipe.image_size}, {"augment", recipe.augment}});
  try {
    Listener silent;
    part = with_stored_settings(with_stored_data(part, recipe.data, study, folder), recipe.data,
                                study);
    return load_inputs(part.request, silent).recipe.data_checksum == recipe.data_checksum;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// A data set is free to move and to be renamed, so one of a new name may still be the study's own.
// One of the same name must be, or the study would mix two versions of it.
std::string stored_name(const std::string& typed, const PartRequest& part, const StudyRecord& study,
                        const std::filesystem::path& folder) {
  const std::vector<RunSettings> recipes = study.recipes();
  for (const RunSettings& recipe : recipes) {
    if (recipe.data != typed && recipe.data != data::name_of(typed)) continue;
    // The checksums that are compared later tell, unless this family reads the data differently.
    const StoredDefaults defaults = find_defaults(study, recipe.data, part.request);
    const bool will_show = !recipe.content.empty() || defaults.same_family == defaults.same_data;
    require(will_show || is_data_of(recipe, part, study, folder).value_or(true),
            "{} has a data set called {} already, with other contents. Rename the new one.",
            folder.string(), recipe.data);
    return recipe.data;
  }
  std::set<std::string> tried;
  for (const RunSettings& recipe : recipes) {
    if (tried.insert(recipe.data).second && is_data_of(recipe, part, study, folder) == true) {
      return recipe.data;
    }
  }
  return "";
}

// It does not depend on the models and activations that a command lists.
std::filesystem::path default_study_folder(RunSettings recipe, const std::string& preset) {
  recipe.seed = 0;
  if (recipe.init.empty()) {
    recipe.model = RunSettings().model;
    recipe.activation = RunSettings().activation;
  }
  // Without held-out images, another rate is another study.
  if (recipe.validation > 0) recipe.lr = RunSettings().lr;
  return default_folder(preset.empty() ? "study" : preset, recipe);
}

bool names_its_activation(const std::string& weights, const std::vector<std::string>& models) {
  try {
    const ModelFile file(weights, models.empty() ? "" : models[0]);
    return true;
  } catch (const Error&) {
    return false;  // if something else is wrong, loading the file again will say so
  }
}

// Loading one data set for several families would say the same of it each time.
class EachNoteOnce final : public Listener {
 public:
  explicit EachNoteOnce(Listener& listener) : listener_(listener) {}
  void note(const std::string& line) override {
    if (said_.insert(line).second) listener_.note(line);
  }
  void show(const Progress& progress) override { listener_.show(progress); }
  void hide_progress() override { listener_.hide_progress(); }
  void stop_if_asked() override { listener_.stop_if_asked(); }

 private:
  Listener& listener_;
  std::set<std::string> said_;
};

// A request for each family, which still lacks its data set.
std::vector<PartRequest> by_family(const StudyOptions& options, const Preset& preset) {
  PartRequest shared{options.request, {}, options.rates, options.rate_multiples};
  shared.request.other_models = options.models;
  // Weights that do not name their activation are taken to have had the study's first.
  Json& flags = shared.request.sources.flags;
  const std::string init = flags.value("init", "");
  if (!options.activations.empty() && !init.empty() &&
      !names_its_activation(init, options.models)) {
    flags["activation"] = options.activations[0];
  }
  if (options.models.empty()) return {shared};
  std::vector<PartRequest> parts;
  for (const std::string& model : options.models) {
    auto part = std::ranges::find(parts, family_key(model),
                                  [](const PartRequest& one) { return family_key(one.models[0]); });
    flags["model"] = model;
    if (part == parts.end()) part = parts.insert(part, shared);
    part->models.push_back(model);
    for (const auto& member : preset.family_settings.items()) {
      if (family_key(member.key()) == family_key(model))
        part->request.sources.preset.update(member.value());
    }
  }
  return parts;
}

// Each family's request, once for each of its variants.
std::vector<PartRequest> by_variant(const std::vector<PartRequest>& families,
                                    const Variations& variations, const StudyRecord& stored) {
  std::vector<PartRequest> parts;
  for (const PartRequest& family : families) {
    for (const Metadata& variant :
         variations.variants(merge_settings(family.request.sources), stored)) {
      parts.push_back(family);
      parts.back().varies_constants = !variations.constants.empty();
      Json& flags = parts.back().request.sources.flags;
      for (const auto& [key, value] : variant) {
        require(!flags.contains(key), "the study varies {0}, so give its values as --vary {0}=…",
                key);
        flags.update(option_as_flags(key, value));
      }
      flags["variant"] = variant;
    }
  }
  return parts;
}

// Where the families have several tasks, each trains on the data sets of its kind.
std::vector<PartRequest> families_for(const std::string& data, std::vector<PartRequest> families,
                                      bool is_needed = true) {
  for (PartRequest& family : families) family.request.sources.flags["data"] = data;
  const auto task = [](const PartRequest& part) -> const Task& {
    return merge_settings(part.request.sources).task();
  };
  const auto claims = [&](const PartRequest& part) {
    return task(part).claims && task(part).claims(data);
  };
  const bool is_claimed = std::ranges::any_of(families, claims);
  std::vector<PartRequest> kept = families;
  std::erase_if(kept, [&](const PartRequest& part) {
    return is_claimed ? !claims(part) : task(part).claims != nullptr;
  });
  return kept.empty() && is_needed ? families : kept;  // whose task says what is wrong with it
}

// A data set that counted twice would pass for more evidence.
void require_other_data(const RunSettings& one, const RunSettings& other) {
  require(one.data_checksum != other.data_checksum &&
              (one.content.empty() || one.content != other.content),
          "--data names the same {}s twice, as {} and as {}", one.example, other.data, one.data);
  require(one.data != other.data,
          "two data sets are called {}, so no table could tell them apart. Rename one.", one.data);
}

// The families of one data set keep one copy of its examples, if they serve them alike.
void share_examples(Inputs& inputs, const Inputs& other) {
  const RunSettings& one = inputs.recipe;
  if (static_cast<const DataFacts&>(one) != other.recipe ||
      one.validation != other.recipe.validation ||
      family_of(one.model).augments_mildly != family_of(other.recipe.model).augments_mildly)
    return;
  inputs.data = other.data;
}

}  // namespace

// `stored` gives the settings that the command leaves open, and is empty without --out.
void StudyPlan::load_parts(const StudyRecord& stored, const Preset& preset, Listener& listener) {
  EachNoteOnce once(listener);
  const std::vector<PartRequest> all_families =
      by_variant(by_family(options, preset), variations, stored);
  std::optional<Inputs> first;
  folder = options.out;
  if (folder.empty()) {
    const PartRequest part = families_for(options.data[0], all_families)[0];
    first = load_part(with_stored_settings(part, "", stored), once);
    folder = default_study_folder(first->recipe, options.preset);
    if (!options.match_scale) folder += "-as-typed";
  }
  StudyRecord existing = holds_study(folder) ? read_study_file(folder) : StudyRecord();
  variations.label(existing);
  if (!existing.runs.empty()) {
    first.reset();
    require(options.match_scale || !existing.match_scale,
            "{} was started without --no-match-scale.\nKeep to that, or use another --out.",
            folder.string());
    options.match_scale = existing.match_scale;
  }

  for (const std::string& data : options.data) {
    // A command may be for some of a stored study's models, which have no use for the others' data.
    const auto is_its = [&](const RunSettings& recipe) {
      return recipe.data == std::filesystem::path(data).filename();
    };
    const bool is_needed = std::ranges::none_of(stored.recipes(), is_its) ||
                           (&data == &options.data.back() && parts.empty());
    const std::vector<PartRequest> families = families_for(data, all_families, is_needed);
    if (families.empty()) continue;
    const std::string name = stored_name(data, families[0], existing, folder);
    const size_t start = parts.size();
    for (const PartRequest& family : families) {
      const PartRequest asked =
          with_stored_settings(with_stored_data(family, name, existing, folder), name, stored);
      StudyPart part{first && parts.empty() ? *first : load_part(asked, once), asked.models,
                     asked.rates, name};
      check_warmup(part.inputs, asked.request);
      const RunSettings& recipe = part.inputs.recipe;
      if (part.models.empty()) part.models = {recipe.model};
      if (part.rates.empty()) part.rates = {recipe.lr};
      for (size_t i = 0; i < start; ++i) require_other_data(recipe, parts[i].inputs.recipe);
      if (parts.size() > start) share_examples(part.inputs, parts[start].inputs);
      parts.push_back(std::move(part));
    }
  }
  for (const std::string& model : options.models) {
    const auto trains = [&](const StudyPart& part) {
      return std::ranges::count(part.models, model) > 0;
    };
    require(!stored.runs.empty() || options.models == preset.models ||
                std::ranges::any_of(parts, trains),
            "{} learns from {}s, and no data set of the study has any.", model,
            family_of(model).task.example);
  }
}

const Inputs* StudyPlan::inputs_of(const RunSettings& run) const {
  const auto part = std::ranges::find_if(parts, [&](const StudyPart& p) { return p.holds(run); });
  return part == parts.end() ? nullptr : &part->inputs;
}

}  // namespace wick::apps
