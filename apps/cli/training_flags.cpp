#include <wick/apps/cli/hub.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {
namespace {

bool is_activation(const std::string& text) {
  try {
    const Formula formula(text);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

// The commas of if(a, b, c) and of "where a=1, b=2" belong to a formula,
// as do those of a comment, of Python and of LaTeX, and that of "mine, tuned = …" to its name.
void split_at_commas(std::vector<std::string>& words) {
  std::vector<std::string> parts;
  for (const std::string& word : words) {
    const size_t where = std::min({word.find(" where "), word.find(")where "), word.find(" # "),
                                   word.find('\n'), word.find("begin{"), word.find("lambda ")});
    int depth = 0;
    parts.emplace_back();
    for (size_t i = 0; i < word.size(); ++i) {
      if (word[i] == '(' || word[i] == '[' || word[i] == '{') ++depth;
      if (word[i] == ')' || word[i] == ']' || word[i] == '}') --depth;
      const bool separates = word[i] == ',' && depth == 0 && i < where &&
                             (word.find('=', i) >= where || is_activation(parts.back()));
      if (!separates) {
        parts.back() += word[i];
      } else if (i + 1 < word.size()) {
        parts.emplace_back();
      }
    }
  }
  words = parts;
}

void VerdictFlags::add_to(Command& command) {
  command.flag("--baseline", &given.baselines, "What the others are compared with (default: relu)");
  command.flag("--metric", &given.metric,
               "What verdicts are about: accuracy (the default for classes) or loss");
  command
      .flag("--margin", &margin,
            "A difference surely within this is the same (default: 0.2 points, or 0.005 nats)")
      .at_least(0);
}

VerdictOptions VerdictFlags::options(const Command& command) const {
  VerdictOptions options = given;
  split_at_commas(options.baselines);
  if (command.given("--margin")) options.margin = margin;
  return options;
}

void TrainingFlags::add_to(Command& command, const std::set<std::string>& except) {
  for (const Setting& setting : setting_table()) {
    if (setting.help.empty() || except.contains(setting.key)) continue;
    keys.insert(setting.key);
    if (setting.key == "warmup") {
      command.flag("--warmup", &warmup, setting.help);
      continue;
    }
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
  if (command.given("--warmup")) request.sources.flags.update(parse_warmup(warmup));
  if (settings.init.empty()) request.sources.flags.erase("init");
  return request;
}

void ShapeFlags::add_to(Command& command) {
  command.flag("--model", &model, model_help());
  command.flag("--activation", &activation, "A built-in's name, or a formula in x")
      .takes_formulas();
  command.flag("--batch-size", &batch_size, "Images or passages at a time")
      .at_least(1)
      .at_most(1e6);
  command.flag("--image-size", &image_size, "The images' height and width")
      .at_least(1)
      .at_most(1e6);
  command.flag("--context", &context, "Tokens in a passage").at_least(1).at_most(1e6);
  command.flag("--vocabulary", &vocabulary, "Kinds of token").at_least(2).at_most(1e6);
  command.add_compute_flags();
}

RunSettings ShapeFlags::settings(const Command& command) const {
  require_unambiguous(model);
  Json flags = {{"model", model}, {"activation", activation}, {"optimizer", "adam"}};
  if (batch_size > 0) flags["batch_size"] = batch_size;
  if (command.given("--image-size")) flags["image_size"] = image_size;
  if (command.given("--context")) flags["context"] = context;
  if (command.given("--vocabulary")) flags["vocabulary"] = vocabulary;
  return with_usual_shapes(flags);
}

std::string model_help() {
  std::string help = "One of:";
  for (const Family& family : families()) help += "\n" + family.names;
  return help;
}

}  // namespace wick::apps
