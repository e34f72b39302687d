#include <algorithm>
#include <set>
#include <utility>

#include <wick/apps/experiment/settings/scale.hpp>
#include <wick/apps/experiment/study/vary.hpp>
#include <wick/core/formula/syntax.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

const Setting& variable_option(std::string name) {
  std::ranges::replace(name, '-', '_');
  std::vector<std::string> names;
  for (const Setting& setting : setting_table()) {
    if (setting.help.empty() || (setting.scope != Setting::Scope::family && setting.key != "limit"))
      continue;
    if (setting.key == name) return setting;
    std::ranges::replace(names.emplace_back(setting.key), '_', '-');
  }
  fail(
      "--vary: no activation has a constant \"where {}=1 fixed\", and it is none of these "
      "options: {}.\nFor learning rates, give --lr or --lr-times.",
      name, fmt::to_string(fmt::join(names, ", ")));
}

// One spelling for each value, from settings as they are stored.
std::string value_in(const Json& settings, const std::string& key) {
  const double share = key == "warmup" ? settings.value("warmup_share", 0.0) : 0;
  if (share > 0) return fmt::format("{:g}%", 100 * share);
  const Json& value = settings.at(key);
  if (value.is_number_float()) return fmt::to_string(value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

void add_value(std::vector<std::string>& values, const std::string& value) {
  if (std::ranges::count(values, value) == 0) values.push_back(value);
}

}  // namespace

Json option_as_flags(const std::string& key, const std::string& value) {
  if (key == "warmup") return parse_warmup(value);
  const Setting& option = variable_option(key);
  const Json usual = option.of({});
  const double number = parse_double(value).value_or(NAN);
  const bool is_in_range = std::isfinite(number) && number >= option.least && number <= option.most;
  if (usual.is_number_float() && is_in_range) return {{key, number}};
  if (usual.is_number_integer() && is_in_range && parse_integer(value))
    return {{key, *parse_integer(value)}};
  const std::string word = lower_case(value);
  if (usual.is_boolean() && (word == "true" || word == "false")) return {{key, word == "true"}};
  require(std::ranges::count(option.choices, value) > 0, "--vary: {} cannot be \"{}\". {}", key,
          value,
          usual.is_boolean() ? "Give true or false." : "For its values, see: wick train --help");
  return {{key, value}};
}

Variations::Variations(const ValueLists& typed, const std::vector<std::string>& activations) {
  for (const auto& [name, values] : typed) {
    const auto has_it = [&, &name = name](const std::string& text) {
      return constants_of(text).contains(name);
    };
    const bool is_constant = std::ranges::any_of(activations, has_it);
    const std::string key = is_constant ? name : variable_option(name).key;
    for (const std::string& value : values) {
      require(!is_constant || std::isfinite(parse_double(value).value_or(NAN)),
              "--vary: {} cannot be \"{}\", which is no number", name, value);
      add_value((is_constant ? constants : options)[key],
                is_constant ? value : value_in(option_as_flags(key, value), key));
    }
  }
}

void Variations::label(StudyRecord& study) const {
  for (RunRecord& run : study.runs) {
    for (const auto& [key, values] : options) {
      if (run.settings.uses(key) && !run.settings.variant.contains(key))
        run.settings.variant[key] = value_in(run.settings, key);
    }
  }
}

std::vector<Metadata> Variations::variants(const RunSettings& family,
                                           const StudyRecord& stored) const {
  ValueLists lists = options;
  for (const RunSettings& recipe : stored.recipes()) {
    for (const auto& [key, value] : recipe.variant) {
      if (!options.contains(key)) add_value(lists[key], value);
    }
  }
  std::vector<Metadata> all(1);
  for (const auto& [key, values] : lists) {
    if (!family.uses(key)) continue;
    for (Metadata variant : std::exchange(all, {})) {
      for (const std::string& value : values) {
        variant[key] = value;
        all.push_back(variant);
      }
    }
  }
  return all;
}

std::vector<std::string> Variations::versions(const std::string& activation,
                                              const StudyRecord& stored) const {
  std::vector<formula::Definition> all = {formula::parse_definition(activation)};
  if (all[0].constants.empty()) return {activation};
  for (size_t i = 0; i < all[0].constants.size(); ++i) {
    const std::string name = all[0].constants[i].name;
    std::set<double> values;
    for (const std::string& value :
         constants.contains(name) ? constants.at(name) : std::vector<std::string>())
      values.insert(*parse_double(value));
    for (const RunRecord& run : stored.runs) {
      if (run.settings.function() == activation && !constants.contains(name))
        values.insert(constants_of(run.settings.activation).at(name));
    }
    if (values.empty()) continue;
    for (formula::Definition version : std::exchange(all, {})) {
      for (const double value : values) {
        version.constants[i].initial = value;
        all.push_back(version);
      }
    }
  }
  std::vector<std::string> texts(all.size());
  std::ranges::transform(all, texts.begin(), text_of);
  return texts;
}

}  // namespace wick::apps
