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
  std::string model = "resnet20";
  std::string activation = "relu";
  int64_t batch_size = 1;
  int64_t image_size = 32;
  int64_t channels = 3;
  int64_t classes = 10;

  void add_to(Command& command) {
    command.flag("--model", &model, model_help());
    command.flag("--activation", &activation, "A built-in's name, or a formula in x")
        .takes_formulas();
    command.flag("--batch-size", &batch_size, "Images in the input").at_least(1).at_most(1e6);
    command.flag("--image-size", &image_size, "Their height and width").at_least(1).at_most(1e6);
    command.flag("--channels", &channels, "1 for grey, 3 for colour").at_least(1).at_most(1e6);
    command.flag("--classes", &classes, "Outputs of the classifier").at_least(1).at_most(1e6);
    command.add_compute_flags();
  }
};

// A network, and blank images to run through it.
struct SampleModel {
  SampleModel(const ModelFlags& flags, Device device) {
    require_unambiguous(flags.model);
    RunSettings settings;
    settings.model = flags.model;
    settings.activation = flags.activation;
    settings.outputs = flags.classes;
    settings.batch_size = settings.train_examples = flags.batch_size;
    settings.input_shape = {flags.image_size, flags.image_size, flags.channels};
    require_training_memory(settings, device);

    network = make_network(settings, device);
    network->eval();  // in training, a norm would refuse a single pixel
    images = Tensor::zeros({flags.batch_size, flags.image_size, flags.image_size, flags.channels},
                           DType::float32, device);
  }

  std::unique_ptr<Module> network;
  Tensor images;
};

struct GraphFlags {
  ModelFlags model;
  bool fused = false;
  std::string out;
};

void draw_graph(const GraphFlags& flags, Device device) {
  if (!flags.out.empty()) require_output_file("--out", flags.out, ".dot");
  std::optional<Unfused> unfused;
  if (!flags.fused) unfused.emplace();
  auto [network, images] = SampleModel(flags.model, device);

  // Only what requires a gradient is part of a graph.
  const Tensor logits = (*network)(images.set_requires_grad());
  const Tensor loss = cross_entropy(logits, Tensor::zeros({images.size(0)}, DType::int64, device));
  const std::string title =
      fmt::format("loss of {} with {}", model_name(flags.model.model),
                  shorten(Formula::stored(flags.model.activation).name(), 80));
  NamedTensors names = network->named_parameters();
  names.insert(names.end(), {{"images", images}, {"logits", logits}, {title, loss}});

  const std::string dot = to_dot(loss, names);
  if (flags.out.empty()) return fmt::print("{}", dot);
  write_output(flags.out, dot);
  note(printable(
      fmt::format("Wrote {}. To draw it: dot -Tsvg -O {}", flags.out, shell_quote(flags.out))));
}

void summarize(const ModelFlags& flags, Device device, bool json) {
  const auto [network, images] = SampleModel(flags, device);
  const inspect::Summary summary(*network, images);
  if (!json) return fmt::print("{}", summary.table());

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
  command.on_run([&] { draw_graph(flags, command.device()); });
}

void declare_summary(Command& command) {
  command.describe("List a model's layers, with their shapes, parameters and FLOPs",
                   "wick summary --model resnet20");
  auto& flags = command.keep<ModelFlags>();
  flags.add_to(command);
  command.add_json_flag();
  command.on_run([&] { summarize(flags, command.device(), command.json()); });
}

}  // namespace wick::apps
