#include <algorithm>
#include <filesystem>

#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/apps/export/export.hpp>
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

// Also gives `file` the images' size, and sets `metadata` to how they are read.
ExportOptions for_images(ModelFile& file, int64_t image_size, Metadata& metadata) {
  ImageWeights images(file);
  require(images.normalization.has_value(),
          "{} does not name the mean and std that it was trained with. Give --mean and --std.",
          file.path.string());
  if (images.classes.empty()) images.classes = data::numbered_classes(file.options.classes);
  Shape& image = images.options.image_shape;
  if (image_size > 0) image[0] = image[1] = image_size;
  images.evaluation_batch({1, image[0], image[1], image[2]});  // refuses images that will not fit
  file.options = images.options;
  metadata = images.reading.settings;
  metadata["mean"] = json_text(images.normalization->mean);
  metadata["std"] = json_text(images.normalization->std);
  return {.input_shape = image, .normalization = images.normalization, .classes = images.classes};
}

ExportOptions for_text(const ModelFile& file, int64_t image_size) {
  require(image_size == 0, "--image-size is not for a language model");
  return {
      .input_shape = {file.options.context()}, .input_dtype = DType::int64, .takes_shorter = true};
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

  ModelFile file = flags.weights.open();
  const bool is_text = file.is_language_model();
  Metadata reading;
  ExportOptions options =
      is_text ? for_text(file, flags.image_size) : for_images(file, flags.image_size, reading);
  options.make = [&] { return make_model(file.options); };

  const WeightFile stored = load_safetensors(file.path);
  if (stored.metadata.contains("dropout")) {
    const std::optional<double> dropout = parse_double(stored.metadata.at("dropout"));
    require(dropout.has_value(), "{}: its metadata 'dropout' is no number", file.path.string());
    file.options.dropout = *dropout;
  }
  const auto network = file.network();
  network->metadata.merge(reading);
  // The Python file compares its metadata with a file's as text, so it gets the stored spellings.
  for (const char* key : {"model", "activation", "mean", "std"}) {
    if (stored.metadata.contains(key)) network->metadata[key] = stored.metadata.at(key);
  }

  const bool renames = is_python && !loads_unchanged(stored.tensors, *network);
  const std::filesystem::path weights = renames ? flags.out + ".safetensors" : file.path.string();
  if (renames) require_replaceable(weights);
  export_model(out, *network, options);
  if (renames) {
    Metadata metadata = network->metadata;
    metadata.insert(stored.metadata.begin(), stored.metadata.end());
    metadata["wick_format_version"] = std::to_string(stored.version);
    if (file.metadata.contains("tokenizer")) metadata["tokenizer"] = file.metadata["tokenizer"];
    if (!is_text) metadata["classes"] = json_text(options.classes);
    write_output(weights, encode_safetensors(network->state_dict(), metadata));
  }

  Json json = {{"out", flags.out}};
  const Shape& x = options.input_shape;
  std::string text = fmt::format("Wrote {}. It takes ", flags.out);
  text += is_text ? fmt::format("int64 tokens as (N, T), with T up to {}.", x[0])
                  : fmt::format("pixels from 0 to 1 as (N, {}, {}, {}).", x[2], x[0], x[1]);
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
