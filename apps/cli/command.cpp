#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <limits>
#include <list>
#include <optional>
#include <system_error>

#include <CLI/CLI.hpp>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/formula/builtins.hpp>
#include <wick/core/gpu.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Turns a flag's words into values. CLI11's own conversions read 010 as eight and "" as zero.
struct Reader {
  std::string names;
  std::string name;  // the first of them
  std::vector<std::string> choices;
  bool takes_formulas = false;
  double least = -infinity;
  double most = infinity;

  void read(const std::string& word, std::string& value) const {
    require(choices.empty() || std::ranges::count(choices, word) > 0, "{} is one of {}, not \"{}\"",
            name, fmt::to_string(fmt::join(choices, ", ")), word);
    value = takes_formulas ? Formula(word).text() : word;
  }

  template <class Number>
  void read(const std::string& word, Number& value) const {
    const std::string_view digits = std::string_view(word).substr(word.starts_with('+') ? 1 : 0);
    std::optional<Number> parsed;
    if constexpr (std::is_integral_v<Number>) {
      parsed = parse_integer(digits);
    } else {
      parsed = parse_double(digits);
    }
    require(parsed.has_value(), "{} takes a {}, not \"{}\"", name,
            std::is_integral_v<Number> ? "whole number of at most 18 digits" : "number", word);
    value = *parsed;
    if (least == -infinity && most == infinity) return;
    const auto number = static_cast<double>(value);
    require(std::isfinite(number), "{} must be finite, not {}", name, word);
    require(number >= least, "{} must be at least {}, not {}", name, least, word);
    require(number <= most, "{} must be at most {}, not {}", name, most, word);
  }

  // Commas may separate numbers, unless the word could be one number with a decimal comma.
  template <class T>
  std::vector<std::string> split_list(const std::string& word) const {
    if (!std::is_arithmetic_v<T>) return {word};
    std::vector<std::string> parts = CLI::detail::split(word, ',');
    std::string with_point = word;
    std::ranges::replace(with_point, ',', '.');
    const bool has_leading_zeros = word.find(",00") != std::string::npos;
    require(std::is_integral_v<T> || parts.size() < 2 ||
                !(parse_double(with_point) || has_leading_zeros),
            "{} {} is ambiguous. Write decimals with a point, and a space between numbers.", name,
            word);
    if (parts.size() > 1) std::erase(parts, "");
    return parts;
  }

  // Each of these adds the option for one kind of Command::Target.
  CLI::Option* add(CLI::App& app, bool* target) const {
    return app.add_flag_callback(names, [target, given = !*target] { *target = given; });
  }

  CLI::Option* add(CLI::App& app, std::optional<bool>* target) const {
    app.add_flag_callback(
        "--no-" + name.substr(2), [target] { *target = false; }, "The opposite of " + name);
    return app.add_flag_callback(names, [target] { *target = true; });
  }

  template <class T>
  CLI::Option* add(CLI::App& app, T* target) const {
    CLI::Option* option = app.add_option(names, [this, target](const CLI::results_t& words) {
      read(words.back(), *target);
      return true;
    });
    if (name.starts_with('-')) option->take_last();
    if (*target != T()) option->default_str(fmt::to_string(*target));
    return option->type_name(type_name<T>());
  }

  template <class T>
  CLI::Option* add(CLI::App& app, std::vector<T>* target) const {
    CLI::Option* option = app.add_option(names, [this, target](const CLI::results_t& words) {
      target->clear();
      for (const std::string& word : words) {
        for (const std::string& part : split_list<T>(word)) read(part, target->emplace_back());
      }
      return true;
    });
    option->default_str(fmt::to_string(fmt::join(*target, " ")));
    return option->type_name(type_name<T>())->expected(1, -1)->allow_extra_args()->take_all();
  }

  template <class T>
  static const char* type_name() {
    if (std::is_integral_v<T>) return "N";
    return std::is_floating_point_v<T> ? "X" : "TEXT";
  }
};

// Such as "wick data get", as far as the arguments name a command.
std::pair<const CLI::App*, std::string> chosen_command(const CLI::App& program) {
  const CLI::App* app = &program;
  std::string words = program.get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    words += " " + app->get_name();
  }
  return {app, words};
}

// Advice on a word that is none of the command's flags or subcommands.
std::string advice_on(const std::string& word, const CLI::App& app) {
  if (word.starts_with('-') && !word.starts_with("--") && word.find('x') != std::string::npos) {
    return fmt::format(" A formula that starts with - goes in parentheses: \"({})\".", word);
  }
  std::vector<std::string> known;
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  const auto nearest = formula::nearest_name(word.substr(0, word.find('=')), known);
  return nearest ? fmt::format(" Did you mean {}?", *nearest) : "";
}

}  // namespace

struct Command::Flag::State {
  Reader reader;
  CLI::Option* option = nullptr;
};

Command::Flag& Command::Flag::required() {
  state_->option->required();
  return *this;
}

Command::Flag& Command::Flag::one_of(std::vector<std::string> choices) {
  state_->option->type_name(fmt::to_string(fmt::join(choices, "|")));
  state_->reader.choices = std::move(choices);
  return *this;
}

Command::Flag& Command::Flag::takes_formulas() {
  state_->reader.takes_formulas = true;
  return *this;
}

Command::Flag& Command::Flag::at_least(double least) {
  state_->reader.least = least;
  return *this;
}

Command::Flag& Command::Flag::at_most(double most) {
  state_->reader.most = most;
  return *this;
}

struct Command::State {
  std::shared_ptr<CLI::App> app = std::make_shared<CLI::App>("", "wick");
  std::list<Command> subcommands;
  std::list<Flag> flags;
  std::function<void()> run;
  std::vector<std::string> arguments;

  std::string device = "auto";
  std::optional<Device> settled_device;
  int64_t threads = 0;
  std::string kernels = "fast";
  std::optional<bool> tf32;
  int64_t jobs = 0;
  bool json = false;
};

Command::Command() : state_(std::make_unique<State>()) {}
Command::~Command() = default;

Command& Command::subcommand(const std::string& name) {
  Command& command = state_->subcommands.emplace_back();
  command.state_->app->name(name);
  state_->app->add_subcommand(command.state_->app);
  state_->app->require_subcommand(0, 1);
  return command;
}

void Command::describe(const std::string& summary, const std::string& example) {
  state_->app->description(summary);
  state_->app->footer("Example:\n  " + CLI::detail::find_and_replace(example, "\n", "\n  "));
}

Command::Flag& Command::flag(const std::string& name, Target target, const std::string& help) {
  Flag& flag = state_->flags.emplace_back();
  flag.state_ = std::make_shared<Flag::State>();
  Reader& reader = flag.state_->reader;
  reader.names = name;
  reader.name = name.substr(0, name.find(','));
  flag.state_->option =
      std::visit([&](auto* value) { return reader.add(*state_->app, value); }, target);
  flag.state_->option->description(help);
  return flag;
}

void Command::on_run(std::function<void()> run) { state_->run = std::move(run); }

void Command::add_compute_flags() {
  flag("--device", &state_->device, "cpu, cuda, cuda:N, or auto for a GPU where there is one");
  flag("--tf32", &state_->tf32,
       "Let matrix products round their operands, for speed (default: a GPU's convolutions)");
  flag("--threads", &state_->threads, "CPU threads (default: every core)")
      .at_least(1)
      .at_most(1024);
  flag("--kernels", &state_->kernels, "The CPU's fast kernels, or the naive ones that define them")
      .one_of({"fast", "reference"});
}

void Command::add_json_flag() { flag("--json", &state_->json, "Print the result as JSON"); }

void Command::add_jobs_flag() {
  flag("--jobs", &state_->jobs, "Runs that train at once (default: as many as suit the cores)")
      .at_least(1)
      .at_most(1024);
}

Device Command::asked_device() const {
  if (state_->device != "auto") return Device::parse(state_->device);
  return !chose_device() && find_usable_gpus().count > 0 ? Device::cuda() : Device::cpu();
}

Device Command::device() const {
  if (!state_->settled_device) set_device(asked_device());
  return *state_->settled_device;
}

// The reference kernels are the CPU's.
bool Command::chose_device() const { return state_->device != "auto" || state_->kernels != "fast"; }
bool Command::chose_precision() const { return state_->tf32.has_value(); }
int64_t Command::jobs() const { return state_->jobs; }

void Command::set_device(Device device) const {
  state_->settled_device = device;
  if (device.is_cpu() || chose_device()) return;
  if (const auto obstacle = prove_gpu(device, version())) {
    note("warning: this machine has a GPU, but wick is using the CPU: " + *obstacle);
    state_->settled_device = Device::cpu();
  }
}

bool Command::json() const { return state_->json; }
bool Command::given(const std::string& name) const { return state_->app->count(name) > 0; }
const std::vector<std::string>& Command::arguments() const { return state_->arguments; }

void Command::parse_and_run(const std::vector<std::string>& arguments) {
  CLI::App& app = *state_->app;
  app.set_version_flag("--version", "wick " + version());
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return;
  } catch (const CLI::ParseError& error) {
    const auto [command, words] = chosen_command(app);
    // A word that was not understood is the likeliest cause of any other complaint.
    std::vector<std::string> unknown = app.remaining(true);
    std::erase(unknown, "--");
    if (unknown.empty()) fail("{}\nSee: {} --help", error.what(), words);
    fail("{0} did not expect \"{1}\".{2}\nSee: {0} --help", words, unknown.front(),
         advice_on(unknown.front(), *command));
  }

  run(arguments);
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

void Command::run(const std::vector<std::string>& arguments) {
  for (Command& command : state_->subcommands) {
    if (command.state_->app->parsed()) return command.run(arguments);
  }
  const CLI::App* parent = state_->app->get_parent();
  require(state_->run != nullptr, "a command is missing.\n\n{}",
          state_->app->help(parent != nullptr ? parent->get_name() : ""));
  state_->arguments = arguments;
  if (state_->threads > 0) set_num_threads(static_cast<int>(state_->threads));
  set_kernels(state_->kernels == "fast" ? Kernels::fast : Kernels::reference);
  state_->tf32 ? set_tf32(*state_->tf32) : set_tf32(Tf32::convolutions);
  // Refuses a misspelt or missing one before any work.
  if (chose_device() && !device().is_cpu()) gpu_name(device());
  state_->run();
}

}  // namespace wick::apps
