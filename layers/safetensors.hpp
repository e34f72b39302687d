#pragma once

#include <string>
#include <string_view>

#include <wick/layers/weights.hpp>

// The format: the header's length in 8 little-endian bytes, the header, and the tensors' bytes end
// to end. The header is JSON:
//
//   {"__metadata__": {"model": "resnet20"},
//    "fc.bias": {"dtype": "F32", "shape": [10], "data_offsets": [0, 40]}}

namespace wick {

std::string encode_safetensors(NamedTensors tensors, const Metadata& metadata);

// Narrow floats become float32, and other integers than uint8 become int64. `file` is for messages.
WeightFile decode_safetensors(std::string_view bytes, const std::string& file);

// Undoes what PyTorch's DataParallel and AveragedModel ("module.") and torch.compile ("_orig_mod.")
// do to names. A network with a part that is really called "module" gives its tensors as `own`.
void remove_wrapper_prefixes(NamedTensors& tensors, const NamedTensors& own = {});

}  // namespace wick
