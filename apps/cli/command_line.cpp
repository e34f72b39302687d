#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <string_view>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/command_line.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/experiment/machine.hpp>
#include <wick/core/error.hpp>
#include <wick/core/support/text.hpp>

namespace wick::apps {

namespace {

void declare_commands(Command& wick) {
  declare_train(wick.subcommand("train"));
  declare_study(wick.subcommand("study"));
  declare_report(wick.subcommand("report"));
  declare_search(wick.subcommand("search"));
  declare_eval(wick.subcommand("eval"));
  declare_predict(wick.subcommand("predict"));
  declare_generate(wick.subcommand("generate"));
  declare_export(wick.subcommand("export"));
  declare_data(wick.subcommand("data"));
  declare_formula(wick.subcommand("formula"));
  declare_gradcheck(wick.subcommand("gradcheck"));
  declare_graph(wick.subcommand("graph"));
  declare_summary(wick.subcommand("summary"));
  declare_trace(wick.subcommand("trace"));
  declare_bench(wick.subcommand("bench"));
}

// The later lines of a message are indented alike, so a ^ still points at its column.
void print_error(std::string_view message) {
  std::string text = "error: ";
  for (const char c : printable_lines(message)) {
    text += c;
    if (c == '\n') text += "       ";
  }
  std::fputs((text + '\n').c_str(), stderr);  // in one piece, as other ranks may be writing too
}

}  // namespace
}  // namespace wick::apps

int wick::run_command_line(int argc, char** argv) {
  using namespace wick::apps;
  // A write past a limit on file size then fails with a message, as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    program_name = std::filesystem::path(argv[0]).filename().string();
    Command wick;
    wick.describe(
        "Trains image classifiers and language models, and compares their activation functions",
        "wick study --preset quick");
    declare_commands(wick);
    wick.parse_and_run({argv + 1, argv + argc});
    return 0;
  } catch (const Stopped& stopped) {
    note(stopped.what());
    // A script that runs wick in a loop stops only if it sees that the signal ended it.
    std::raise(stopped.signal);
    return 1;
  } catch (const wick::Error& error) {
    print_error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
    return 1;
  } catch (const std::exception& error) {
    print_error(error.what());
    return 1;
  }
}
