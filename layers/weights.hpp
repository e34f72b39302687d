#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include <wick/core/tensor.hpp>
#include <wick/layers/module.hpp>

// Weights in the safetensors format, which PyTorch reads and writes too.

namespace wick {

using Metadata = std::map<std::string, std::string>;

struct WeightFile {
  NamedTensors tensors;  // on the CPU
  Metadata metadata;
  int64_t version = 1;  // of the format that it was written in, for readers of the metadata
};

// The file appears whole or not at all, and its metadata gains a format version.
void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                      const Metadata& metadata = {});
WeightFile load_safetensors(const std::filesystem::path& path);

// The same for a module's state_dict. Loading returns the file's metadata.
void save_weights(const std::filesystem::path& path, const Module& module,
                  const Metadata& metadata = {});
Metadata load_weights(const std::filesystem::path& path, Module& module);

}  // namespace wick
