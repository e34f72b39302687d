#include <wick/apps/cli/hub.hpp>
#include <wick/apps/cli/training_flags.hpp>

namespace wick::apps {

void TrainingFlags::add_to(Command& command, const std::set<std::string>& except) {
  for (const Setting& setting : setting_table()) {
    if (setting.help.empty() || except.contains(setting.key)) continue;
    keys.insert(setting.key);
    const auto target = [&](auto member) -> Command::Target { return &(settings.*member); };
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
  Request request{.settings = settings, .device = command.device(), .replay = !eager};
  request.tensorboard = tensorboard;
  request.classes = of_init.classes;
  request.normalization = of_init.normalization;
  fetch_from_hub(settings.init, of_init.classes);
  for (const Setting& setting : setting_table()) {
    if (keys.contains(setting.key) && command.given(setting.flag())) {
      request.chosen.insert(setting.key);
    }
  }
  if (command.chose_device()) request.chosen.insert("device");
  if (command.chose_precision()) request.chosen.insert("tf32");
  if (settings.mirror) request.chosen.insert("mirror");  // by either of its flags
  if (keys.contains("lr") && !request.chosen.contains("lr")) {
    request.settings.lr = Recipe{.optimizer = settings.optimizer}.lr;
  }
  return request;
}

std::string model_help() {
  std::string help = "One of:";
  for (const Family& family : families()) help += "\n" + family.names;
  return help;
}

}  // namespace wick::apps
