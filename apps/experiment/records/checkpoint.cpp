#include <wick/apps/experiment/records/checkpoint.hpp>
#include <wick/apps/experiment/records/migrations.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/core/support/text.hpp>
#include <wick/layers/weights.hpp>

namespace wick::apps {
namespace {

// The data and the first weights may be renamed, since the settings hold their checksums too.
std::string run_identity(RunSettings settings) {
  settings.data = settings.init = "";
  return settings_checksum(settings);
}

// A sum, because a file keeps its tensors in another order than the trainer does.
std::string contents_checksum(const NamedTensors& tensors) {
  uint64_t total = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::vector<double> values = tensor.to_vector<double>();
    total += Checksum().add(name).add(std::as_bytes(std::span(values))).value();
  }
  return fmt::format("{:016x}", total);
}

}  // namespace

void save_checkpoint(const std::filesystem::path& path, const Trainer& trainer, int64_t epoch,
                     const RunSettings& settings) {
  const NamedTensors state = trainer.state_dict();
  save_safetensors(path, state,
                   {{"checkpoint_version", std::to_string(checkpoint_version)},
                    {"epoch", std::to_string(epoch)},
                    {"run", run_identity(settings)},
                    {"checksum", contents_checksum(state)}});
}

int64_t load_checkpoint(const std::filesystem::path& path, Trainer& trainer,
                        const RunSettings& settings) {
  WeightFile file = load_safetensors(path);
  const int64_t version = parse_integer(file.metadata["checkpoint_version"]).value_or(0);
  const int64_t epoch = parse_integer(file.metadata["epoch"]).value_or(-1);
  require(version >= 1 && epoch >= 0 && epoch <= 1'000'000, "it is no checkpoint");
  require(version <= checkpoint_version, "it has version {}, which needs a later wick", version);
  if (version < checkpoint_version) {
    migrate_checkpoint(file.tensors, settings);
  } else {
    require(file.metadata["run"] == run_identity(settings), "it belongs to another run");
    require(file.metadata["checksum"] == contents_checksum(file.tensors), "it is damaged");
  }
  trainer.restore(file.tensors, trainer.steps_after(epoch));
  return epoch;
}

}  // namespace wick::apps
