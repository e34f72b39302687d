#include <cmath>

#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/core/support/text.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/layers/weights.hpp>

namespace wick {
namespace {

constexpr int64_t max_file_bytes = int64_t{64} << 30;
constexpr const char* version_key = "wick_format_version";
constexpr int64_t latest_version = 1;

// Every version up to the latest is read. Files from PyTorch have none, which counts as the first.
int64_t version_of(const Metadata& metadata, const std::string& file) {
  const auto found = metadata.find(version_key);
  if (found == metadata.end()) return 1;
  const int64_t version = parse_integer(found->second).value_or(0);
  require(version >= 1, "{} is damaged: its {} is '{:.40}'", file, version_key, found->second);
  require(version <= latest_version,
          "{} has format version {}, and this wick reads up to version {}. Use a newer wick", file,
          version, latest_version);
  return version;
}

// A network that was cast wholly to float16 counts its batches as infinitely many, past 65504.
void restore_batch_counts(NamedTensors& tensors) {
  for (auto& [name, tensor] : tensors) {
    if (!name.ends_with("num_batches_tracked") || tensor.dtype() != DType::float32) continue;
    for (float& count : tensor.mutable_data<float>()) {
      if (std::isinf(count)) count = 65504;
    }
  }
}

}  // namespace

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                      const Metadata& metadata) {
  Metadata versioned = metadata;
  versioned[version_key] = std::to_string(latest_version);
  write_file(path, encode_safetensors(tensors, versioned));
}

WeightFile load_safetensors(const std::filesystem::path& path) {
  WeightFile file = decode_safetensors(read_file(path, max_file_bytes), path.string());
  file.version = version_of(file.metadata, path.string());
  restore_batch_counts(file.tensors);
  for (const NamedTensor& named : file.tensors) {
    named.tensor.state().storage->is_foreign = !file.metadata.contains(version_key);
  }
  return file;
}

void save_weights(const std::filesystem::path& path, const Module& module,
                  const Metadata& metadata) {
  Metadata all = metadata;
  all.insert(module.metadata.begin(), module.metadata.end());
  save_safetensors(path, module.state_dict(), all);
}

Metadata load_weights(const std::filesystem::path& path, Module& module) {
  WeightFile file = load_safetensors(path);
  remove_wrapper_prefixes(file.tensors, module.state_dict());
  try {
    module.load_state_dict(file.tensors);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  return file.metadata;
}

}  // namespace wick
