#include <fcntl.h>
#include <unistd.h>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/experiment/records/run_table.hpp>
#include <wick/apps/report/report.hpp>

namespace wick::apps {
namespace {

struct ReportFlags {
  std::string source, out, spread, prefix;
  VerdictFlags verdicts;
};

void report_on(const Command& command, const ReportFlags& flags) {
  VerdictOptions options = flags.verdicts.options(command);
  if (!flags.spread.empty()) options.shows_deviation = flags.spread == "deviation";
  if (command.given("--prefix")) options.prefix = flags.prefix;
  const bool is_table = std::filesystem::is_regular_file(flags.source);
  require(is_table == !flags.out.empty() || !std::filesystem::exists(flags.source), "{}",
          is_table ? "give --out, the folder for the report on this table"
                   : "--out is for a table of runs. A study's report goes into its own folder");
  const std::string& folder = is_table ? flags.out : flags.source;

  StudyRecord study;
  if (is_table) {
    study = read_run_table(flags.source, options.metric);
    options.apply_to(study);
    write_report_on_table(folder, study, terminal());
  } else if (command.json() && options.is_empty() && holds_study(folder) &&
             faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) != 0) {
    study = read_study(folder);  // one that cannot be written to, such as a colleague's
  } else {
    study = write_results_and_report(folder, terminal(), options);
  }
  command.json() ? print_json(results_json(study))
                 : fmt::print("{}", ranking_text(study, {folder}));
}

}  // namespace

void declare_report(Command& command) {
  command.describe("Report on a study, finished or not, or on a table of runs from elsewhere",
                   "wick report runs/study\nwick report runs.csv --out report");
  auto& flags = command.keep<ReportFlags>();
  command.flag("source", &flags.source, "A study's folder, or a CSV file with a row for each run")
      .required();
  command.flag("--out", &flags.out, "The folder for the report on a CSV file");
  flags.verdicts.add_to(command);
  command.flag("--spread", &flags.spread, "What follows ± in tables of means")
      .one_of({"interval", "deviation"});
  command.flag("--rename", &flags.verdicts.given.renames,
               "OLD=NEW, for activations, models and data sets");
  command.flag("--prefix", &flags.prefix, "What goes before LaTeX's labels and file names");
  command.add_json_flag();
  command.on_run([&] { report_on(command, flags); });
}

}  // namespace wick::apps
