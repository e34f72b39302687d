#include <wick/apps/cli/hub.hpp>
#include <wick/apps/cli/training_flags.hpp>

namespace wick::apps {

void TrainingFlags::add_to(Command& command, const std::set<std::string>& except) {
  for (const Setting& setting : setting_table()) {
    if (setting.scope == Setting::Scope::fact || except.contains(setting.key)) continue;
    keys.insert(setting.key);
    const auto target = [&](auto member) -> Command::Target {
      // The other types are those of facts.
      if constexpr (std::is_constructible_v<Command::Target, decltype(&(settings.*member))>) {
        return &(settings.*member);
      }
      return {};
    };
    Command::Flag& flag = command.flag(setting.flag(), std::visit(target, setting.member),
                                       setting.key == "model" ? model_help() : setting.help);
    flag.at_least(setting.least).at_most(setting.most);
    if (!setting.choices.empty()) flag.one_of(setting.choices);
    if (setting.key == "activation") flag.takes_formulas();
  }
  if (keys.contains("init")) of_init.add_to(command);
  command.flag("--eager", &eager, "On a GPU, launch each kernel instead of replaying a graph");
  command.add_compute_flags();
  command.add_json_flag();
}

void TrainingFlags::add_out_to(Command& command) {
  command.flag("--out", &out, "The folder to write, or to resume (default: under runs/)");
}

void TrainingFlags::add_tensorboard_to(Command& command) {
  command.flag("--tensorboard", &tensorboard,
               "Write TensorBoard's event file in each run's folder");
}

Request TrainingFlags::request(const Command& command) const {
  require_unambiguous(settings.model);
  fetch_from_hub(settings.init, of_init.classes);
  Request request{.execution = {command.device(), command.chose_device(), command.chose_precision(),
                                !eager, tensorboard},
                  .classes = of_init.classes,
                  .normalization = of_init.normalization};
  for (const Setting& setting : setting_table()) {
    // --mirror has a second flag, --no-mirror.
    const bool is_given = setting.key == "mirror"
                              ? settings.mirror.has_value()
                              : keys.contains(setting.key) && command.given(setting.flag());
    if (is_given) request.sources.flags[setting.key] = setting.of(settings);
  }
  if (settings.init.empty()) request.sources.flags.erase("init");
  return request;
}

std::string model_help() {
  std::string help = "One of:";
  for (const Family& family : families()) help += "\n" + family.names;
  return help;
}

}  // namespace wick::apps
