#include <algorithm>
#include <filesystem>

#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/apps/export/export.hpp>
#include <wick/core/support/numbers.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/readers.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/layers/weights.hpp>

namespace wick::apps {
namespace {

struct ExportFlags {
  WeightsFlags weights;
  std::string out;
  int64_t image_size = 0;
};

// The Python file compares its metadata with a file's as text, so it gets the stored spellings.
void describe_network(Module& network, const ImageWeights& file, const Metadata& stored) {
  Metadata& metadata = network.metadata;
  metadata["mean"] = json_text(file.normalization->mean);
  metadata["std"] = json_text(file.normalization->std);
  metadata.insert(file.reading.settings.begin(), file.reading.settings.end());
  for (const char* key : {"model", "activation", "mean", "std"}) {
    if (stored.contains(key)) metadata[key] = stored.at(key);
  }
}

// Whether PyTorch can load the stored tensors as they are, which wick may have changed.
bool loads_unchanged(const NamedTensors& stored, const Module& network) {
  const NamedTensors own = network.state_dict();
  return std::ranges::all_of(stored, [&](const NamedTensor& each) {
    const auto found = std::ranges::find(own, each.name, &NamedTensor::name);
    return found != own.end() && found->tensor.to_vector<float>() == each.tensor.to_vector<float>();
  });
}

void export_weights(const ExportFlags& flags, bool as_json) {
  const std::filesystem::path out = flags.out;
  const bool is_python = out.extension() == ".py";
  require(is_python || out.extension() == ".onnx",
          "--out must end in .py for a PyTorch module, or in .onnx, and is {}", flags.out);
  require_output_file("--out", out, is_python ? ".py" : ".onnx");

  ImageWeights file = flags.weights.open();
  require(file.normalization.has_value(),
          "{} does not name the mean and std that it was trained with. Give --mean and --std.",
          file.path.string());
  if (file.classes.empty()) file.classes = data::numbered_classes(file.options.classes);
  Shape& image = file.options.image_shape;
  if (flags.image_size > 0) image[0] = image[1] = flags.image_size;
  file.evaluation_batch({1, image[0], image[1], image[2]});  // refuses images that will not fit

  const WeightFile stored = load_safetensors(file.path);
  if (stored.metadata.contains("dropout")) {
    const std::optional<double> dropout = parse_double(stored.metadata.at("dropout"));
    require(dropout.has_value(), "{}: its metadata 'dropout' is no number", file.path.string());
    file.options.dropout = *dropout;
  }
  const auto network = file.network();
  describe_network(*network, file, stored.metadata);

  const bool renames = is_python && !loads_unchanged(stored.tensors, *network);
  const std::filesystem::path weights = renames ? flags.out + ".safetensors" : file.path.string();
  if (renames) require_replaceable(weights);
  export_model(out, *network,
               {.input_shape = image,
                .normalization = file.normalization,
                .classes = file.classes,
                .make = [&] { return make_model(file.options); }});
  if (renames) {
    Metadata metadata = network->metadata;
    metadata.insert(stored.metadata.begin(), stored.metadata.end());
    metadata["wick_format_version"] = std::to_string(stored.version);
    metadata["classes"] = json_text(file.classes);
    write_output(weights, encode_safetensors(network->state_dict(), metadata));
  }

  Json json = {{"out", flags.out}};
  std::string text = fmt::format("Wrote {}. It takes pixels from 0 to 1 as (N, {}, {}, {}).",
                                 flags.out, image[2], image[0], image[1]);
  if (is_python) {
    json["weights"] = weights.string();
    text += fmt::format("\nIts load({}) returns the network.", json_text(weights.string()));
  }
  as_json ? print_json(json) : fmt::print("{}\n", printable_lines(text));
}

}  // namespace

void declare_export(Command& command) {
  command.describe("Write a trained network as a PyTorch module, or in ONNX",
                   "wick export --weights run/model.safetensors --out model.py\n"
                   "wick export --weights run/model.safetensors --out model.onnx");
  auto& flags = command.keep<ExportFlags>();
  flags.weights.add_to(command);
  command.flag("--out", &flags.out, "A .py or an .onnx file").required();
  command.flag("--image-size", &flags.image_size, "For images of N×N (default: the weights')")
      .at_least(1)
      .at_most(1e6);
  command.add_json_flag();
  command.on_run([&] { export_weights(flags, command.json()); });
}

}  // namespace wick::apps
