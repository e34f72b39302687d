#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/apps/experiment/run/inputs.hpp>

// What happens at each activation of a network, epoch by epoch: a run's diagnostics.csv.

namespace wick::apps {

inline constexpr const char* diagnostics_name = "diagnostics.csv";

// One forward and backward pass, in the modes that the network is in. It changes the gradients and
// the norms' running statistics.
std::vector<LayerDiagnostics> diagnose(Module& network, const Minibatch& batch,
                                       const Objective::Function& loss_of);

// The rows up to `last_epoch`. There are none if the run has no such file.
std::vector<LayerDiagnostics> read_diagnostics(const std::filesystem::path& folder,
                                               int64_t last_epoch);

// It measures a copy of the network, on the same few training examples each time, so the run itself
// goes on to the same bits as without it.
class Diagnostics {
 public:
  // This seeds the thread's generator, so make the run's own network afterwards.
  Diagnostics(std::filesystem::path folder, const RunSettings& settings, const Inputs& inputs);

  // For a run that starts or resumes after this epoch. Later rows are dropped.
  void begin(int64_t epoch, const Module& network);
  void record(int64_t epoch, const Module& network);
  void stop() { copy_.reset(); }

 private:
  std::filesystem::path folder_;
  Formula formula_;
  std::unique_ptr<Module> copy_;  // null if the activations are frozen
  Minibatch batch_;
  Objective::Function loss_;
};

}  // namespace wick::apps
