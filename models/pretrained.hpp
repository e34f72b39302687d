#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <wick/layers/weights.hpp>

// Models as Hugging Face keeps them: a folder with model.safetensors and config.json.

namespace wick {

// Whether `source` is spelled hf:OWNER/NAME.
bool is_on_hub(const std::string& source);
// The folder in wick's cache that such a model is downloaded to.
std::filesystem::path hub_folder(const std::string& source);

// What the config.json of timm's ResNets or of GPT-2 says, as wick's own metadata would say it. An
// architecture that wick lacks is an Error.
Metadata read_model_config(const std::filesystem::path& path);

// The definition of a data::Tokenizer, from a folder's tokenizer.json, or else its vocab.json and
// merges.txt. It is empty if there is neither.
std::string read_tokenizer(const std::filesystem::path& folder);

// From a text file with a name on each line, a config.json, or a model on the hub. A name that
// repeats, as ImageNet's "crane" does, gains its number.
std::vector<std::string> read_class_names(const std::string& source);

}  // namespace wick
