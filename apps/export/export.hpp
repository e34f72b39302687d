#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <wick/data/dataset.hpp>
#include <wick/layers/module.hpp>

// Any module as a PyTorch module or an ONNX model, made from what its forward pass does.

namespace wick::apps {

struct ExportOptions {
  // Of one example, as forward takes it: {32, 32, 3} for images, or {64} for a text.
  Shape input_shape;
  DType input_dtype = DType::float32;
  // If given, the exported network takes pixels from 0 to 1, and normalises them itself.
  std::optional<Normalization> normalization = {};
  std::vector<std::string> classes = {};
  // Makes an untrained network like it. The Python module then draws its first weights in the same
  // way, and otherwise has PyTorch's defaults, and zeros for tensors outside the layers.
  std::function<std::unique_ptr<Module>()> make = {};
  // An example is a sequence, and the exported network takes shorter ones too.
  bool takes_shorter = false;
};

// Writes Python source for a `path` that ends in .py, and a model with its weights for .onnx.
// Either takes any batch size. An input or output of four axes is (N, C, H, W) there.
//
// This runs the forward pass two or three times, in evaluation mode. If that does something that
// cannot be exported, an Error names it, and nothing is written. So it is if `path` holds anything
// but an untouched export.
void export_model(const std::filesystem::path& path, Module& network, const ExportOptions& options);

}  // namespace wick::apps
