#include <algorithm>
#include <map>
#include <utility>

#include <wick/apps/common/machine.hpp>
#include <wick/apps/common/model_file.hpp>
#include <wick/apps/common/progress.hpp>
#include <wick/apps/common/stop.hpp>
#include <wick/apps/report/report.hpp>
#include <wick/apps/study/plan.hpp>
#include <wick/apps/study/results.hpp>
#include <wick/apps/study/timing.hpp>
#include <wick/apps/study/training.hpp>
#include <wick/apps/train/folder.hpp>
#include <wick/apps/train/trainer.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>

// Several processes may work in one study's folder. Each run has its own lock, and the study's is
// held only for the moment that it takes to read, change and write the files that they share.

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

// A study's folder is free to move and to be published, so the command that it records keeps only
// the last name of an absolute path. Its shards count as one command.
std::string command_line(const Command& command) {
  std::string line = "wick";
  std::string previous;
  for (std::string word : command.arguments()) {
    if (std::exchange(previous, word) == "--shard" || word.starts_with("--shard")) continue;
    if (const size_t equals = word.find('=');
        word.starts_with("--") && equals != std::string::npos) {
      line += " " + word.substr(0, equals);
      word.erase(0, equals + 1);
    }
    if (word.starts_with('/')) word = (fs::path(word) / "").parent_path().filename().string();
    line += " " + shell_quote(word);
  }
  return line;
}

// The planned runs, as far on as the study has them.
std::vector<RunRecord> with_progress(std::vector<RunRecord> planned, const StudyRecord& study) {
  std::map<std::string, const RunRecord*> by_folder;
  for (const RunRecord& run : study.runs) by_folder[run.folder] = &run;
  for (RunRecord& run : planned) run = *by_folder.at(run.folder);
  return planned;
}

// The images to hold out when --validation does not say: as many as the study in --out has been
// choosing its rates on, or a tenth for a new list of rates.
int64_t default_validation(const StudyFlags& flags, const RunSettings& recipe) {
  if (!flags.training.out.empty() && holds_study(flags.training.out)) {
    const StudyRecord study = read_study(flags.training.out);
    const auto differs = [&](const RunRecord& run) { return run.settings.lr != flags.rates[0]; };
    if (study.recipe.validation > 0 && std::ranges::any_of(study.runs, differs)) {
      return study.recipe.validation;
    }
  }
  return flags.rates.size() > 1 ? std::max<int64_t>(recipe.train_images / 10, 1) : 0;
}

// Loads the data and fills in the flags that depend on it. Whatever would stop a later run is
// refused here, before the first.
Inputs prepare(const Command& command, StudyFlags& flags) {
  const auto first = [](const std::vector<std::string>& all) { return all.empty() ? "" : all[0]; };
  Inputs inputs =
      load_inputs(command, flags.training, first(flags.models), first(flags.activations));
  const RunSettings& recipe = inputs.recipe;
  if (flags.models.empty()) flags.models = {recipe.model};
  if (flags.activations.empty()) {
    flags.activations = {recipe.activation};
    if (inputs.init.empty()) flags.activations.emplace_back("silu");
  }
  const int64_t held_out = command.given("--validation") ? 0 : default_validation(flags, recipe);
  if (held_out > 0) {
    hold_out(inputs, held_out);
    note(fmt::format("Rates are chosen on held-out training images: --validation {}.",
                     recipe.validation));
  }

  RunSettings settings = recipe;
  for (const std::string& model : flags.models) {
    settings.model = model;
    require_training_memory(settings, inputs.device);
    for (const std::string& activation : flags.activations) {
      if (!inputs.init.empty()) const ModelFile fits(inputs.init, model, activation);
    }
  }
  for (const std::string& activation : flags.activations) warn_of_hazards(activation);
  return inputs;
}

void print_dry_run(const std::vector<RunRecord>& runs, const Inputs& inputs, bool as_json) {
  std::map<std::string, RunCost> cost_by_model;
  double seconds = 0;
  double bytes = 0;
  int64_t to_train = 0;
  std::vector<Json> rows;
  for (const RunRecord& run : runs) {
    const RunSettings& settings = run.settings;
    std::string state = to_string(run.status);
    if (run.status == RunStatus::unfinished) {
      if (!cost_by_model.contains(settings.model)) {
        cost_by_model[settings.model] = estimate_cost(settings, inputs.device, inputs.replay);
      }
      const RunCost& cost = cost_by_model[settings.model];
      const double its_seconds = cost.seconds_per_epoch * static_cast<double>(epochs_left(run));
      seconds += its_seconds;
      bytes += cost.bytes;
      ++to_train;
      state = "about " + format_duration(its_seconds);
    }
    if (!as_json) {
      fmt::print("{:<56} {}\n", describe(settings), state);
      continue;
    }
    rows.push_back(Json::object({{"folder", run.folder},
                                 {"status", to_string(run.status)},
                                 {"settings", to_json(settings)}}));
  }
  if (as_json) {
    print_json(Json::object({{"runs", rows}, {"seconds", seconds}, {"bytes", bytes}}));
  } else {
    fmt::print("{}, {} to train: about {} on {}, and {} of disk.\n", count_runs(runs.size()),
               to_train, format_duration(seconds), describe_hardware(inputs.device),
               format_bytes(bytes));
  }
}

// Times each model whose activations have not all been timed together, or with --retime every one.
void take_timings(const fs::path& folder, const Command& command, const StudyFlags& flags) {
  const StudyRecord study = read_study(folder);
  std::map<std::string, std::vector<std::string>> activations_by_model;
  for (const RunRecord& run : study.runs) {
    std::vector<std::string>& activations = activations_by_model[run.settings.model];
    if (std::ranges::count(activations, run.settings.activation) == 0) {
      activations.push_back(run.settings.activation);
    }
  }
  for (const ModelTiming& timing : study.timings) {
    const bool complete = timing.activations.size() == activations_by_model[timing.model].size();
    if (complete && !flags.retime) activations_by_model.erase(timing.model);
  }

  RunSettings settings = study.recipe;
  for (const auto& [model, activations] : activations_by_model) {
    note(fmt::format("\nTiming the activations of {} in turns.", model));
    settings.model = model;
    const ModelTiming timing = time_activations(settings, activations, flags.timing_rounds,
                                                command.device(), !flags.training.eager);

    const FolderLock lock(folder);
    StudyRecord latest = read_study(folder);
    std::erase_if(latest.timings,
                  [&](const ModelTiming& old) { return old.model == timing.model; });
    latest.timings.push_back(timing);
    latest.add_command(command_line(command));
    write_study(folder, latest);
  }
}

void conclude(const fs::path& folder, const Command& command, const StudyFlags& flags) {
  if (flags.timing_rounds > 0) take_timings(folder, command, flags);
  const StudyRecord study = write_results_and_report(folder);
  if (command.json()) return print_json(results_json(study));
  fmt::print("\n{}\nThe report is {}\n", ranking_text(study), (folder / "report.html").string());
  if (flags.preset == "quick") {
    fmt::print(
        "\nThe real study, on CIFAR-10, takes hours on a CPU:\n\n"
        "  wick data get cifar10\n"
        "  wick study --preset paper\n");
  }
}

// The last shard to finish concludes the study, since timing should have the machine to itself.
void conclude_shard(const fs::path& folder, const Command& command, const StudyFlags& flags,
                    const std::vector<RunRecord>& planned) {
  const StudyRecord study = read_study(folder);
  const size_t left =
      std::ranges::count(with_progress(planned, study), RunStatus::unfinished, &RunRecord::status);
  if (left == 0) return conclude(folder, command, flags);
  if (command.json()) return print_json(results_json(study));
  fmt::print("\nShard {} is done, and the others have {} to go. For a report: wick report {}\n",
             flags.shard, count_runs(left), shell_quote(folder.string()));
}

void lead_study(const Command& command, StudyFlags flags, Cluster& cluster) {
  const bool is_shard = command.given("--shard");
  const Place shard = is_shard ? parse_shard(flags.shard) : Place();
  if (flags.retime) {
    require(!flags.training.out.empty(), "--retime needs --out, the study's folder");
    require(flags.timing_rounds > 0 && !flags.dry_run,
            "--retime goes with neither --timing-rounds 0 nor --dry-run");
    require(!is_shard, "--retime times the whole study on one machine, so it takes no --shard");
    const StopOnSignal stop_on_signal;
    return conclude(flags.training.out, command, flags);
  }

  resolve(command, flags);
  const Inputs inputs = prepare(command, flags);
  const std::vector<RunRecord> planned = plan_runs(flags, inputs.recipe);
  fs::path folder = flags.training.out;
  if (folder.empty()) {
    RunSettings recipe = inputs.recipe;
    recipe.seed = 0;
    // Without held-out images, another rate is another study.
    if (recipe.validation == 0) recipe.lr = flags.rates[0];
    folder = default_folder(flags.preset.empty() ? "study" : flags.preset, recipe);
  }

  const auto extended = [&] { return extend_study(folder, flags, planned, command_line(command)); };
  const std::vector<RunRecord> own = runs_of_shard(planned, shard);
  if (flags.dry_run) return print_dry_run(with_progress(own, extended()), inputs, command.json());
  if (!holds_study(folder)) extended();  // before the folder is made, as it may refuse

  const StopOnSignal stop_on_signal;
  StudyRecord record;
  {
    const FolderLock lock(folder);
    write_study(folder, extended());
    record = read_study(folder);
    cluster.enlist(folder, inputs.recipe);
  }
  train_runs(folder, with_progress(own, record), inputs, cluster, is_shard);
  is_shard ? conclude_shard(folder, command, flags, planned) : conclude(folder, command, flags);
}

void study(Command& command, StudyFlags flags) {
  const auto lead = [&](Cluster& cluster) { lead_study(command, flags, cluster); };
  if (command.given("--shard")) {
    Cluster alone;
    return lead(alone);
  }
  const auto load = [&] {
    resolve(command, flags);
    return prepare(command, flags);
  };
  Cluster::run(command, {.lead = lead, .load = load, .work = train_job});
}

}  // namespace

void declare_study(Command& command) {
  command.describe(
      "Compare activations. Another command on the same folder trains only what is new",
      "wick study --preset quick\n"
      "wick study --activations relu \"mine = x*tanh(softplus(x))\" --seeds 5");
  auto& flags = command.keep<StudyFlags>();
  command.flag("--preset", &flags.preset, "A whole study, of which other flags override parts")
      .one_of({"quick", "paper", "converged"});
  command.flag("--activations,--activation", &flags.activations,
               "Names or formulas (default: relu silu)");
  command.flag("--models,--model", &flags.models, "Such as resnet20 plain56 (default: resnet20)");
  command.flag("--depths", &flags.depths, "ResNets of these depths, in place of --models");
  command.flag("--seeds", &flags.seeds, "How many seeds, counting up from --seed")
      .at_least(1)
      .at_most(1e5);
  command
      .flag("--lr", &flags.rates,
            "Rates; of several, each activation gets its best on held-out images")
      .at_least(0);
  command.flag("--baseline", &flags.baselines, "What the others are compared with (default: relu)");
  command.flag("--shard", &flags.shard, "I/N: train only part I of N, counting from 0");
  command.flag("--dry-run", &flags.dry_run, "List the runs, and estimate time and disk");
  command.flag("--timing-rounds", &flags.timing_rounds, "Rounds of interleaved timing; 0 for none")
      .at_least(0)
      .at_most(1e4);
  command.flag("--retime", &flags.retime, "Train nothing, and time the study in --out again");
  add_training_flags(command, flags.training);
  command.leave_device_unchecked();
  command.on_run([&] { study(command, flags); });
}

}  // namespace wick::apps
