#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <wick/models/families.hpp>

namespace wick {

// A network's weights in a safetensors file that wick or PyTorch saved, with what it takes to build
// the network again. What the file says of the network's data is for its task to read.
struct ModelFile {
  // `source` is the file, a folder that holds model.safetensors, or a downloaded hf:OWNER/NAME. The
  // flags are empty unless the user gave them. They stand in for metadata that the file lacks, and
  // may not contradict what it has. But a language model `to_fine_tune` may be given any
  // activation.
  explicit ModelFile(const std::filesystem::path& source, const std::string& model_flag = "",
                     const std::string& activation_flag = "", const std::string& classes_flag = "",
                     bool to_fine_tune = false);

  bool is_language_model() const { return family_of(options.name).task.example == "passage"; }

  // The network as it was saved, on the CPU and in evaluation mode.
  std::unique_ptr<Module> network() const;
  // Copies the weights into a network that is to learn `new_classes`. If these are not the file's,
  // its classifier gets only the rows of the classes that both have, and the result is a sentence
  // that says so. A network with another activation keeps that activation's parameters.
  std::optional<std::string> initialize(Module& network,
                                        const std::vector<std::string>& new_classes) const;

  // Nothing if the tensor is missing or misshapen, which loading lists with every other difference.
  std::optional<int64_t> size_of(const std::string& matrix, int64_t axis) const;

  std::filesystem::path path;
  NamedTensors tensors;
  Metadata metadata;
  ModelOptions options;
  std::vector<std::string> classes;  // the outputs' names, if the file has them

 private:
  void describe(const std::string& model_flag, const std::string& activation_flag,
                bool to_fine_tune);
  void load_into(Module& network, const NamedTensors& state) const;
};

}  // namespace wick
