#pragma once

#include <nlohmann/json.hpp>

#include <wick/layers/weights.hpp>

// GPT-2 as the transformers library saves it, which is wick's gptDxW-bias.

namespace wick {

// What its config.json says, as wick's own metadata would say it. The `tokenizer` is left empty, as
// other files hold it. A setting that wick cannot follow is an Error.
Metadata gpt2_metadata(const nlohmann::json& config);

// Gives its tensors wick's names and shapes. Those of wick's own networks stay as they are.
void adopt_gpt2(NamedTensors& tensors);

}  // namespace wick
