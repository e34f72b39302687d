#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <wick/core/device.hpp>

namespace wick::apps {

// One command of the program: its flags, its help and what it does.
//
//   void declare_greet(Command& command) {
//     command.describe("Say hello", "wick greet Ada --times 2");
//     auto& options = command.keep<GreetOptions>();
//     command.flag("name", &options.name, "Whom to greet").required();
//     command.flag("--times", &options.times, "How often").at_least(1);
//     command.add_json_flag();
//     command.on_run([&] { greet(options, command.json()); });
//   }
class Command {
 public:
  // Where a flag's value goes; what is there already is its default. A bool takes no value, and
  // becomes the opposite of its default. An optional bool also gets a flag --no-…, and a vector
  // takes one or more values.
  using Target =
      std::variant<bool*, std::optional<bool>*, int64_t*, double*, std::string*,
                   std::vector<int64_t>*, std::vector<double>*, std::vector<std::string>*>;

  class Flag {
   public:
    Flag& required();
    Flag& one_of(std::vector<std::string> choices);
    Flag& takes_formulas();
    // For numbers. A flag with a bound also refuses infinity and NaN.
    Flag& at_least(double least);
    Flag& at_most(double most);

   private:
    friend class Command;
    struct State;
    std::shared_ptr<State> state_;
  };

  // The program itself, of which the others are subcommands.
  Command();
  ~Command();
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  Command& subcommand(const std::string& name);
  // `example` is one or more lines to type, with which --help ends.
  void describe(const std::string& summary, const std::string& example);
  // A name without dashes is a positional argument, and "--a,--b" gives a flag two names.
  Flag& flag(const std::string& name, Target target, const std::string& help);
  void on_run(std::function<void()> run);

  // A new T that lives as long as the command does.
  template <class T>
  T& keep() {
    auto kept = std::make_shared<T>();
    kept_.push_back(kept);
    return *kept;
  }

  // --device, --tf32, --threads and --kernels. The last three take effect before the command runs.
  void add_compute_flags();
  void add_jobs_flag();
  void add_json_flag();

  // These are for the running command.
  Device device() const;
  bool chose_device() const;  // and did not leave it to `auto`
  bool chose_precision() const;
  int64_t jobs() const;  // 0 if not given
  // The first does not start a card. The second proves one that `auto` took, or else takes the CPU.
  Device asked_device() const;
  void set_device(Device device) const;
  bool json() const;
  bool given(const std::string& name) const;
  // What was typed after the program's name.
  const std::vector<std::string>& arguments() const;

  // A mistake in the arguments is an Error.
  void parse_and_run(const std::vector<std::string>& arguments);

 private:
  struct State;
  void run(const std::vector<std::string>& arguments);

  std::unique_ptr<State> state_;
  std::vector<std::shared_ptr<void>> kept_;
};

// Each fills in its command, in the file of the same name. Summary is in graph.cpp.
void declare_train(Command& command);
void declare_study(Command& command);
void declare_report(Command& command);
void declare_search(Command& command);
void declare_eval(Command& command);
void declare_predict(Command& command);
void declare_generate(Command& command);
void declare_export(Command& command);
void declare_data(Command& command);
void declare_formula(Command& command);
void declare_gradcheck(Command& command);
void declare_graph(Command& command);
void declare_summary(Command& command);
void declare_trace(Command& command);
void declare_bench(Command& command);

}  // namespace wick::apps
