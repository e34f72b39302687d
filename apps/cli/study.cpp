#include <algorithm>
#include <map>
#include <utility>

#include <wick/apps/cli/cluster/cluster.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/run/timing.hpp>
#include <wick/apps/experiment/settings/presets.hpp>
#include <wick/apps/experiment/study/study.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/core/support/memory_limit.hpp>

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

struct StudyFlags {
  TrainingFlags training;
  VerdictFlags verdicts;
  StudyOptions options;
  std::vector<int64_t> depths;
  std::vector<std::string> vary;
  std::string shard;
  bool precise_norm = false;
  bool retime = false;
  bool dry_run = false;
};

// A study's folder is free to move and to be published, so the command that it records keeps only
// the last name of an absolute path. Its shards count as one command.
std::string command_line(const Command& command) {
  std::string line = shell_quote(program_name);
  std::string previous;
  for (std::string word : command.arguments()) {
    if (std::exchange(previous, word) == "--shard" || word.starts_with("--shard")) continue;
    if (const size_t equals = word.find('=');
        word.starts_with("--") && equals != std::string::npos) {
      line += " " + word.substr(0, equals);
      word.erase(0, equals + 1);
    }
    line += " " + shell_quote(shareable(word));
  }
  return line;
}

Place parse_shard(const std::string& text) {
  const std::vector<int64_t> n = numbers_in(text, "#/#");
  require(!n.empty() && n[1] > 0 && std::in_range<int>(n[1]),
          "--shard takes I/N, such as 0/4, not \"{}\"", text);
  require(n[0] < n[1], "--shard counts from 0: of {} shards, the last is {}/{}, so there is no {}",
          n[1], n[1] - 1, n[1], text);
  return {static_cast<int>(n[0]), static_cast<int>(n[1])};
}

StudyOptions study_options(const Command& command, const StudyFlags& flags) {
  StudyOptions options = flags.options;
  require(options.models.empty() || flags.depths.empty(), "give --models or --depths, not both");
  require(options.rates.empty() || options.rate_multiples.empty(),
          "give --lr or --lr-times, not both");
  for (auto* list : {&options.activations, &options.models}) split_at_commas(*list);
  options.verdicts = flags.verdicts.options(command);
  std::map<std::string, std::string> own_names;
  if (!flags.training.out.empty() && holds_study(flags.training.out))
    own_names = activations_by_name(read_study_file(flags.training.out));
  for (std::string& activation : options.activations)
    activation =
        own_names.contains(activation) ? own_names[activation] : Formula(activation).text();
  for (const std::string& word : flags.vary) {
    const size_t equals = word.find('=');
    require(equals != std::string::npos,
            "--vary takes NAME=V1,V2…, such as dropout=0,0.1, not \"{}\"", word);
    std::vector<std::string> values = {word.substr(equals + 1)};
    split_at_commas(values);
    std::ranges::copy(values, std::back_inserter(options.vary[word.substr(0, equals)]));
  }
  for (const std::string& model : options.models) require_unambiguous(model);
  for (const int64_t depth : flags.depths)
    options.models.push_back(fmt::format("resnet{}-cifar", depth));
  options.request = flags.training.request(command);
  if (flags.precise_norm) options.request.sources.flags["precise_norm"] = true;
  options.out = flags.training.out;
  if (command.given("--shard")) options.shard = parse_shard(flags.shard);
  options.command_line = command_line(command);
  return options;
}

void print_dry_run(const std::vector<RunRecord>& runs, const Request& request, bool as_json) {
  std::map<std::pair<std::string, std::string>, RunCost> costs;
  double seconds = 0;
  double bytes = 0;
  int64_t to_train = 0;
  Json rows = Json::array();
  for (const RunRecord& run : runs) {
    const RunSettings& settings = run.settings;
    std::string state = to_string(run.status);
    if (run.status == RunStatus::unfinished) {
      const auto [entry, is_new] = costs.try_emplace({settings.data, settings.model});
      RunCost& cost = entry->second;
      if (is_new) cost = estimate_cost(settings, request.execution);
      const double its_seconds = cost.seconds_per_epoch * static_cast<double>(epochs_left(run));
      seconds += its_seconds;
      bytes += cost.bytes;
      ++to_train;
      state = "about " + format_duration(its_seconds);
    }
    if (!as_json) {
      fmt::print("{:<64} {}\n", describe(settings), state);
      continue;
    }
    rows.push_back(Json::object(
        {{"folder", run.folder}, {"status", to_string(run.status)}, {"settings", settings}}));
  }
  if (as_json) {
    print_json(Json::object({{"runs", rows}, {"seconds", seconds}, {"bytes", bytes}}));
  } else {
    fmt::print("{}, {} to train: about {} on {}, and {} of disk.\n", count_runs(runs.size()),
               to_train, format_duration(seconds), Hardware::of(request.execution.device).text(),
               format_bytes(bytes));
  }
}

void conclude(const fs::path& folder, const StudyOptions& options, bool as_json) {
  const StudyRecord study = write_results_and_report(folder, terminal());
  if (as_json) return print_json(results_json(study));
  const std::string init = options.request.sources.flags.value("init", "");
  fmt::print("\n{}", ranking_text(study, {folder.string(), options.data, init}));
  const std::string& next_step = preset_named(options.preset).next_step;
  if (!next_step.empty()) fmt::print("\n{}\n", next_step);
}

void lead_study(const Command& command, const StudyFlags& flags, Runner& runner) {
  const StudyOptions options = study_options(command, flags);
  if (flags.retime) {
    require(!options.out.empty(), "--retime needs --out, the study's folder");
    require(options.timing_rounds > 0 && !flags.dry_run,
            "--retime goes with neither --timing-rounds 0 nor --dry-run");
    require(!options.shard,
            "--retime times the whole study on one machine, so it takes no --shard");
    const StopOnSignal stop_on_signal;
    time_study(options.out, options, true, terminal());
    return conclude(options.out, options, command.json());
  }

  const StudyPlan plan(options, terminal());
  if (flags.dry_run)
    return print_dry_run(own_runs(plan, plan.extended()), plan.options.request, command.json());
  const StopOnSignal stop_on_signal;
  const size_t left = run_study(plan, runner, terminal());
  if (left == 0 || !options.shard) return conclude(plan.folder, options, command.json());
  if (command.json()) return print_json(results_json(read_study(plan.folder)));
  fmt::print("\nShard {} is done, and the others have {} to go. For a report: {} report {}\n",
             flags.shard, count_runs(left), program_name, shell_quote(plan.folder.string()));
}

void run_study_command(Command& command, const StudyFlags& flags) {
  const auto lead = [&](Runner& runner) { lead_study(command, flags, runner); };
  if (command.given("--shard")) return lead_alone(command, lead, host_name());
  std::optional<StudyPlan> plan;  // of a rank that follows
  const auto load = [&](Listener& listener) {
    return plan.emplace(study_options(command, flags), listener).parts[0].inputs;
  };
  const auto work = [&](const Json& job, const Inputs&, Runner& runner, Listener& listener) {
    train_job(job, *plan, runner, listener);
  };
  Cluster::run(command, {.lead = lead, .load = load, .work = work});
}

}  // namespace

void declare_study(Command& command) {
  command.describe(
      "Compare activations. Another command on the same folder trains only what is new",
      "wick study --preset quick\n"
      "wick study --activations relu \"mine = x*tanh(softplus(x))\" --seeds 5");
  auto& flags = command.keep<StudyFlags>();
  StudyOptions& options = flags.options;
  std::vector<std::string> preset_names;
  for (const Preset& preset : presets()) {
    if (preset.name.find(' ') == std::string::npos) preset_names.push_back(preset.name);
  }
  command.flag("--preset", &options.preset, "A whole study, of which other flags override parts")
      .one_of(preset_names);
  command.flag("--data", &options.data,
               "Names of data sets, such as shakespeare, or paths (default: cifar10)");
  command.flag("--activations,--activation", &options.activations,
               "Names or formulas (default: relu silu)");
  command.flag("--models,--model", &options.models, "Such as resnet20 plain56 (default: resnet20)");
  command.flag("--depths", &flags.depths, "ResNets of these depths, in place of --models");
  command.flag("--seeds", &options.seeds, "How many seeds, counting up from --seed (default: 1)")
      .at_least(1)
      .at_most(1e5);
  command
      .flag("--lr", &options.rates,
            "Rates; of several, each activation gets its best on held-out data")
      .at_least(0);
  command.flag("--lr-times", &options.rate_multiples, "Rates as multiples of each family's own")
      .at_least(0);
  command.flag("--until-settled", &options.until_settled,
               "Stop training a function once its verdicts are in; --seeds is then the most");
  command.flag("--no-match-scale", &options.match_scale,
               "Train each function as typed, and not at ReLU's scale");
  command.flag(
      "--vary", &flags.vary,
      "NAME=V1,V2…: a formula's fixed constant to choose, or an option to report each value of");
  command.flag("--no-weights", &options.keep_weights, "Keep no weights of finished runs");
  flags.verdicts.add_to(command);
  command.flag("--shard", &flags.shard, "I/N: train only part I of N, counting from 0");
  command.flag("--dry-run", &flags.dry_run, "List the runs, and estimate time and disk");
  command
      .flag("--timing-rounds", &options.timing_rounds, "Rounds of interleaved timing; 0 for none")
      .at_least(0)
      .at_most(1e4);
  command.flag("--retime", &flags.retime, "Train nothing, and time the study in --out again");
  command.flag("--precise-norm", &flags.precise_norm, "Undo a stored study's --no-precise-norm");
  flags.training.add_out_to(command);
  flags.training.add_tensorboard_to(command);
  flags.training.add_to(command, {"data", "model", "activation", "lr"});
  command.add_jobs_flag();
  command.on_run([&] { run_study_command(command, flags); });
}

}  // namespace wick::apps
