#include <algorithm>

#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/layers/safetensors.hpp>
#include <wick/layers/weights.hpp>

namespace wick {
namespace {

constexpr int64_t max_file_bytes = int64_t{64} << 30;
constexpr const char* version_key = "wick_format_version";
constexpr std::string_view version = "1";

}  // namespace

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                      const Metadata& metadata) {
  Metadata versioned = metadata;
  versioned[version_key] = version;
  write_file(path, encode_safetensors(tensors, versioned));
}

WeightFile load_safetensors(const std::filesystem::path& path) {
  WeightFile file = decode_safetensors(read_file(path, max_file_bytes), path.string());
  if (const auto found = file.metadata.find(version_key); found != file.metadata.end()) {
    require(found->second == version,
            "{} has format version {}, and this wick reads version {}. Use a newer wick",
            path.string(), found->second, version);
  }
  return file;
}

void save_weights(const std::filesystem::path& path, const Module& module,
                  const Metadata& metadata) {
  save_safetensors(path, module.state_dict(), metadata);
}

Metadata load_weights(const std::filesystem::path& path, Module& module) {
  WeightFile file = load_safetensors(path);
  // A module may have a part of its own that is called "module".
  if (std::ranges::none_of(module.state_dict(),
                           [](const NamedTensor& t) { return t.name.starts_with("module."); })) {
    remove_wrapper_prefixes(file.tensors);
  }
  try {
    module.load_state_dict(file.tensors);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  return file.metadata;
}

}  // namespace wick
