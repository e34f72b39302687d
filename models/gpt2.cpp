#include <algorithm>
#include <map>

#include <wick/core/ops.hpp>
#include <wick/core/require.hpp>
#include <wick/models/families.hpp>
#include <wick/models/gpt2.hpp>

namespace wick {

// The defaults are those of transformers' GPT2Config.
Metadata gpt2_metadata(const nlohmann::json& config) {
  const auto width = config.value<int64_t>("n_embd", 768);
  const auto heads = config.value<int64_t>("n_head", 12);
  const std::string model = model_name(
      fmt::format("gpt{}x{}-bias-h{}", config.value<int64_t>("n_layer", 12), width, heads));

  const nlohmann::json fixed = {
      {"n_inner", 4 * width},         {"layer_norm_epsilon", 1e-5},
      {"scale_attn_weights", true},   {"scale_attn_by_inverse_layer_idx", false},
      {"add_cross_attention", false}, {"tie_word_embeddings", true}};
  for (const auto& setting : fixed.items()) {
    const auto found = config.value(setting.key(), nlohmann::json());
    require(found.is_null() || found == setting.value(), "its {} is {}, and wick's GPT-2 has {}",
            setting.key(), found.dump(), setting.value().dump());
  }

  const std::map<std::string, std::string> activations{
      {"gelu_new", "gelu_tanh"}, {"gelu_fast", "gelu_tanh"}, {"gelu_pytorch_tanh", "gelu_tanh"},
      {"gelu", "gelu"},          {"relu", "relu"},           {"silu", "silu"},
      {"swish", "silu"}};
  const std::string activation = config.value("activation_function", "gelu_new");
  require(activations.contains(activation), "wick does not know its activation_function, {}",
          activation);
  return {{"model", model}, {"activation", activations.at(activation)}, {"tokenizer", ""}};
}

void adopt_gpt2(NamedTensors& tensors) {
  const auto has = [&](const char* name) {
    return std::ranges::count(tensors, name, &NamedTensor::name) > 0;
  };
  if (!has("wte.weight") && !has("transformer.wte.weight")) return;
  // These are the causal mask, and a second name for the embedding.
  std::erase_if(tensors, [](const NamedTensor& named) {
    return named.name.ends_with(".attn.bias") || named.name.ends_with(".attn.masked_bias") ||
           named.name == "lm_head.weight";
  });
  const std::pair<std::string_view, std::string_view> renamings[] = {
      {"transformer.", ""}, {"wte.", "tokens."},      {"wpe.weight", "positions"},
      {"h.", "blocks."},    {"ln_1", "norm1"},        {"ln_2", "norm2"},
      {"ln_f", "norm"},     {"c_attn", "qkv"},        {"attn.c_proj", "attn.proj"},
      {"c_fc", "fc1"},      {"mlp.c_proj", "mlp.fc2"}};
  for (auto& [name, tensor] : tensors) {
    for (const auto& [theirs, ours] : renamings) {
      if (const size_t at = name.find(theirs); at != std::string::npos)
        name.replace(at, theirs.size(), ours);
    }
    // Its layers keep their weights as (in, out).
    if (name.starts_with("blocks.") && tensor.dim() == 2) tensor = transpose(tensor);
  }
}

}  // namespace wick
