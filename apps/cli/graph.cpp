#include <optional>

#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/training_flags.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/observer.hpp>
#include <wick/core/ops.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/inspect/support.hpp>

// wick graph and wick summary, which show a model's structure and so need no data.

namespace wick::apps {
namespace {

struct ModelFlags {
  ShapeFlags shape = {.batch_size = 1};
  int64_t channels = 3;
  int64_t classes = 10;

  void add_to(Command& command) {
    shape.add_to(command);
    command.flag("--channels", &channels, "1 for grey, 3 for colour").at_least(1).at_most(1e6);
    command.flag("--classes", &classes, "Outputs of the classifier").at_least(1).at_most(1e6);
  }
};

// A network, and a batch of zeros to run through it.
struct SampleModel {
  SampleModel(const ModelFlags& flags, const Command& command)
      : settings(flags.shape.settings(command)) {
    if (command.given("--channels") || command.given("--classes")) {
      require(settings.uses("image_size"), "--channels and --classes are for images");
      settings.input_shape.back() = flags.channels;
      settings.outputs = flags.classes;
    }
    const Device device = command.device();
    require_training_memory(settings, device);

    network = make_network(settings, device);
    network->eval();  // in training, a norm would refuse a single pixel
    const Minibatch empty =
        settings.task().empty_batch(settings.model_options(), settings.batch_size);
    batch = {zeros_like(empty.inputs).to(device), zeros_like(empty.targets).to(device)};
  }

  RunSettings settings;
  std::unique_ptr<Module> network;
  Minibatch batch;
};

struct GraphFlags {
  ModelFlags model;
  bool fused = false;
  std::string out;
};

void draw_graph(const GraphFlags& flags, const Command& command) {
  if (!flags.out.empty()) require_output_file("--out", flags.out, ".dot");
  std::optional<Unfused> unfused;
  if (!flags.fused) unfused.emplace();
  auto [settings, network, batch] = SampleModel(flags.model, command);

  // Only what requires a gradient is part of a graph.
  if (is_floating(batch.inputs.dtype())) batch.inputs.set_requires_grad();
  const Tensor logits = (*network)(batch.inputs);
  const Tensor loss = settings.task().objective({}).loss(logits, batch.targets);
  const std::string title = fmt::format("loss of {} with {}", settings.model,
                                        shorten(Formula::stored(settings.activation).name(), 80));
  NamedTensors names = network->named_parameters();
  names.insert(names.end(),
               {{settings.example + "s", batch.inputs}, {"logits", logits}, {title, loss}});

  const std::string dot = to_dot(loss, names);
  if (flags.out.empty()) return fmt::print("{}", dot);
  write_output(flags.out, dot);
  note(printable(
      fmt::format("Wrote {}. To draw it: dot -Tsvg -O {}", flags.out, shell_quote(flags.out))));
}

void summarize(const ModelFlags& flags, const Command& command) {
  const auto [settings, network, batch] = SampleModel(flags, command);
  const inspect::Summary summary(*network, batch.inputs);
  if (!command.json()) return fmt::print("{}", summary.table());

  std::vector<Json> rows;
  rows.reserve(summary.rows.size());
  for (const auto& row : summary.rows) {
    rows.push_back(Json::object({{"layer", row.layer},
                                 {"operations", row.operations},
                                 {"shape", row.shape},
                                 {"parameters", row.parameters},
                                 {"flops", row.flops}}));
  }
  print_json(Json::object(
      {{"parameters", summary.parameters}, {"flops", summary.flops}, {"layers", rows}}));
}

}  // namespace

void declare_graph(Command& command) {
  command.describe("Draw a model's autograd graph, for Graphviz",
                   "wick graph --model resnet8 --out graph.dot");
  auto& flags = command.keep<GraphFlags>();
  command.flag("--out", &flags.out, "The .dot file to write (default: standard output)");
  command.flag("--fused", &flags.fused, "Join convolution, norm and activation, as training does");
  flags.model.add_to(command);
  command.on_run([&] { draw_graph(flags, command); });
}

void declare_summary(Command& command) {
  command.describe("List a model's layers, with their shapes, parameters and FLOPs",
                   "wick summary --model resnet20");
  auto& flags = command.keep<ModelFlags>();
  flags.add_to(command);
  command.add_json_flag();
  command.on_run([&] { summarize(flags, command); });
}

}  // namespace wick::apps
