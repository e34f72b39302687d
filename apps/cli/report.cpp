#include <fcntl.h>
#include <unistd.h>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/apps/experiment/records/results.hpp>
#include <wick/apps/report/report.hpp>

namespace wick::apps {

void declare_report(Command& command) {
  command.describe("Rebuild a study's report, whether or not the study has finished",
                   "wick report runs/study");
  auto& folder = command.keep<std::string>();
  command.flag("folder", &folder, "The study's folder").required();
  auto& spread = command.keep<std::string>();
  command.flag("--spread", &spread, "What follows ± in tables of means; the study remembers it")
      .one_of({"interval", "deviation"});
  auto& verdicts = command.keep<VerdictFlags>();
  verdicts.add_to(command);
  command.add_json_flag();
  command.on_run([&] {
    VerdictOptions options = verdicts.options(command);
    if (!spread.empty()) options.shows_deviation = spread == "deviation";
    // A study that cannot be written to, such as a colleague's, can still be read.
    if (command.json() && holds_study(folder) &&
        faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) != 0 && options.is_empty()) {
      return print_json(results_json(read_study(folder)));
    }
    const StudyRecord study = write_results_and_report(folder, terminal(), options);
    if (command.json()) return print_json(results_json(study));
    fmt::print("{}", ranking_text(study, {folder}));
  });
}

}  // namespace wick::apps
