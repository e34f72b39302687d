#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <wick/data/dataset.hpp>
#include <wick/models/families.hpp>

// A network's weights in a safetensors file, with what it takes to use them again.

namespace wick {

// The data that weights were trained on, by content, so that they are never scored on it.
struct TrainedOn {
  int64_t data_rules = latest_data_rules;  // as in LoadOptions
  std::set<uint64_t> pictures = {};        // the leading bits of their fingerprints
  std::vector<std::string> data = {};      // the checksums of whole training sets, the latest last
  std::string held_out = {};               // stands for the images that validation kept from them
  // The classes of any training whose pictures are not listed, as none of release 0.1.0 are, and
  // whether that training drew its test pictures from the same folder.
  std::set<std::string> unlisted_classes = {};
  bool unlisted_split = false;

  void add_picture(uint64_t fingerprint) { pictures.insert(fingerprint >> 24); }
  bool has_picture(uint64_t fingerprint) const { return pictures.contains(fingerprint >> 24); }
};

// The metadata for weights that are trained on this data. `normalization` and `framing` are those
// of the training, which after --init are the first weights'.
Metadata describe_images(const DataSplits& data, const Normalization& normalization,
                         const TrainedOn& trained_on, const Framing& framing = {});

// A file that wick or PyTorch saved.
struct ModelFile {
  // `source` is the file, a folder that holds model.safetensors, or a downloaded hf:OWNER/NAME. The
  // flags are empty unless the user gave them. They stand in for metadata that the file lacks, and
  // may not contradict what it has.
  explicit ModelFile(const std::filesystem::path& source, const std::string& model_flag = "",
                     const std::string& activation_flag = "", const std::string& classes_flag = "");

  // Takes the statistics that the user gave, if any, for a file that has none.
  void supply(const Normalization& given);
  // An Error if the weights fit only images of another size than `images` (N, H, W, C).
  void require_takes(const Shape& images) const;

  // Loads data with this network's channels, and pictures at its size.
  LoadOptions load_options() const;

  // Copies the weights into a network that is to learn `new_classes`. If these are not the file's,
  // its classifier gets only the rows of the classes that both have, and the result is a sentence
  // that says so. A network with another activation keeps that activation's parameters.
  std::optional<std::string> initialize(Module& network,
                                        const std::vector<std::string>& new_classes) const;
  // The network as it was saved, on the CPU and in evaluation mode.
  std::unique_ptr<Module> network() const;
  // How many of `images` (N, H, W, C) to evaluate at a time. An Error if not even one will fit.
  int64_t evaluation_batch(const Shape& images) const;

  // A folder of pictures that came without a test split, and the seed that split it for training.
  struct Split {
    std::string data;
    uint64_t seed = 0;
  };

  std::filesystem::path path;
  NamedTensors tensors;
  ModelOptions options;
  std::optional<Normalization> normalization;
  Framing framing;
  std::vector<std::string> classes;  // empty if the file does not name them
  std::optional<Split> split;
  TrainedOn trained_on;  // empty if the file does not say

 private:
  void load_into(Module& network, const NamedTensors& state) const;
};

}  // namespace wick
