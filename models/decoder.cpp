#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <wick/core/autograd.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/models/families.hpp>
#include <wick/models/generate.hpp>
#include <wick/models/gpt2.hpp>
#include <wick/models/training/support.hpp>
#include <wick/models/transformer_block.hpp>

// Language models, which map tokens (N, T) to the logits of each one's successor, (N, T,
// vocabulary). GPT has layer norm and learned positions, and Llama has RMS norm and rotary ones.
// Both score the next token with the embedding's own matrix.

namespace wick {
namespace {

class Decoder : public Module {
 public:
  Decoder(int64_t depth, const BlockOptions& block, int64_t context, int64_t vocabulary)
      : context_(context),
        tokens_(add<Embedding>("tokens", vocabulary, block.width)),
        positions_(register_parameter("positions", block.attention.rotary
                                                       ? Tensor()
                                                       : Tensor::zeros({context, block.width}))),
        dropout_(add<Dropout>("dropout", block.dropout)),
        blocks_(add<Sequential>("blocks")),
        norm_(register_module("norm", block.make_norm())) {
    for (int64_t i = 0; i < depth; ++i) blocks_.append<TransformerBlock>(block);
    for (const auto& [name, x] : named_parameters()) {
      if (name.ends_with("fc1.weight") || name.ends_with("value.weight")) {
        // The usual 0.02 gives the activation inputs of this size only in a large model.
        init::normal_(x, 0, 1 / std::sqrt(block.width));
      } else if (name.ends_with("proj.weight") || name.ends_with("fc2.weight")) {
        init::normal_(x, 0, 0.02 / std::sqrt(2 * depth));  // so many layers add to one sum
      } else if (x.dim() == 2) {
        init::normal_(x, 0, 0.02);
      } else if (name.ends_with(".bias") && !name.ends_with("act.bias")) {
        init::constant_(x, 0);
      }
    }
  }

  Tensor forward(const Tensor& tokens) override {
    return logits(blocks_(dropout_(embed(tokens, 0))));
  }

  // The logits after the last of some tokens. These follow the tokens in the blocks' caches.
  Tensor next_logits(const Tensor& tokens, std::vector<KeyValueCache>& caches) {
    caches.resize(blocks_.size());
    Tensor x = embed(tokens, caches[0].tokens());
    for (int64_t i = 0; i < blocks_.size(); ++i) {
      x = static_cast<TransformerBlock&>(blocks_[i]).resume(x, caches[i]);
    }
    return logits(slice(x, 1, x.size(1) - 1, x.size(1)));
  }

  int64_t context() const { return context_; }
  int64_t vocabulary() const { return tokens_.weight.size(0); }

 private:
  Tensor embed(const Tensor& tokens, int64_t first) {
    require(tokens.dim() == 2 && first + tokens.size(1) <= context_,
            "this language model takes (N, T) tokens with T up to {}, and the input is {}",
            context_, tokens.shape());
    const Tensor x = tokens_(tokens);
    return positions_.defined() ? x + slice(positions_, 0, first, first + tokens.size(1)) : x;
  }

  Tensor logits(const Tensor& x) { return linear(norm_(x), tokens_.weight); }

  int64_t context_;
  Embedding& tokens_;
  Tensor positions_;  // undefined with rotary ones
  Dropout& dropout_;
  Sequential& blocks_;
  Module& norm_;
};

// A token from softmax(logits / temperature) over the top k.
int64_t draw_token(const std::vector<double>& logits, const GenerateOptions& options,
                   Random& random) {
  require(std::ranges::all_of(logits, [](double logit) { return std::isfinite(logit); }),
          "generate: the network's logits are not finite");
  const auto best = std::ranges::max_element(logits);
  if (options.temperature == 0) return best - logits.begin();

  double least = -INFINITY;
  if (options.top_k > 0 && options.top_k < std::ssize(logits)) {
    std::vector<double> ranked = logits;
    std::ranges::nth_element(ranked, ranked.begin() + options.top_k - 1, std::greater());
    least = ranked[options.top_k - 1];
  }
  std::vector<double> totals(logits.size());
  std::ranges::transform(logits, totals.begin(), [&](double logit) {
    return logit < least ? 0 : std::exp((logit - *best) / options.temperature);
  });
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  return std::ranges::upper_bound(totals, random.uniform() * totals.back()) - totals.begin();
}

struct DecoderName {
  explicit DecoderName(const std::string& name)
      : is_llama(name.starts_with("llama")), has_bias(name.find("-bias") != std::string::npos) {
    for (const char* pattern : {"llama#x#", "gpt#x#", "gpt#x#-bias", "gpt#x#-bias-h#"}) {
      if (sizes.empty()) sizes = numbers_in(name, pattern);
    }
  }

  // A GPT-2 whose heads are not of the usual width names their number.
  std::string suffix() const {
    if (head_width() != 64 && has_bias) return fmt::format("-bias-h{}", sizes[2]);
    return has_bias ? "-bias" : "";
  }
  int64_t depth() const { return sizes[0]; }
  int64_t width() const { return sizes[1]; }
  int64_t head_width() const {
    if (sizes.size() == 3) return width() / sizes[2];
    return has_bias || width() >= 256 ? 64 : 32;
  }

  bool is_llama, has_bias;
  std::vector<int64_t> sizes;  // empty for another family's name
};

}  // namespace

std::vector<int64_t> generate(Module& network, const std::vector<int64_t>& prompt,
                              const GenerateOptions& options) {
  auto* decoder = dynamic_cast<Decoder*>(&network);
  require(decoder != nullptr, "generate: the network is no gpt or llama");
  require(!prompt.empty(), "generate: the prompt is empty");
  for (const int64_t token : prompt) {
    require(token >= 0 && token < decoder->vocabulary(),
            "generate: the prompt's token {} is outside the vocabulary of {}", token,
            decoder->vocabulary());
  }
  require(options.count >= 0 && options.temperature >= 0 && options.top_k >= 0,
          "generate: the count {}, temperature {} and top_k {} must not be negative", options.count,
          options.temperature, options.top_k);

  const KeepModes keep_modes(network);
  network.eval();
  const NoGrad no_grad;
  const Device device = device_of(network);
  Random random(options.seed);
  std::vector<int64_t> text = prompt;
  std::vector<KeyValueCache> caches;
  for (int64_t i = 0; i < options.count; ++i) {
    // Once the window slides, every token has another position and other tokens before it.
    if (!options.cache || std::ssize(text) > decoder->context()) caches.clear();
    const int64_t unseen = caches.empty() ? std::min<int64_t>(text.size(), decoder->context()) : 1;
    const Tensor tokens =
        Tensor::from(std::vector(text.end() - unseen, text.end()), Shape{1, unseen});
    const Tensor logits = decoder->next_logits(tokens.to(device), caches);
    text.push_back(draw_token(logits.to_vector<double>(), options, random));
    if (options.on_token) options.on_token(text.back());
  }
  return {text.end() - options.count, text.end()};
}

Family decoder_family() {
  const auto spell = [](const std::string& name) -> std::string {
    const DecoderName n(name);
    if (n.sizes.empty()) return "";
    require(n.depth() >= 1 && n.depth() <= 1000, "{}: the depth must be from 1 to 1,000", name);
    require(n.sizes.size() == 2 || (n.sizes[2] > 0 && n.width() % n.sizes[2] == 0),
            "{}: the number of heads must divide the width", name);
    require(n.width() > 0 && n.width() <= 65'536 && n.width() % n.head_width() == 0,
            "{}: the width must be a multiple of {}, up to 65,536", name, n.head_width());
    return fmt::format("{}{}x{}{}", n.is_llama ? "llama" : "gpt", n.depth(), n.width(), n.suffix());
  };
  const auto build = [](const ModelOptions& options) {
    const DecoderName n(options.name);
    const Shape& input = options.image_shape;
    require(input.size() == 1 && input[0] > 0, "{}: the shape of one input is {}, not (context)",
            options.name, input);
    const BlockOptions block = {.width = n.width(),
                                .head_width = n.head_width(),
                                .bias = n.has_bias,
                                .rms_norm = n.is_llama,
                                .attention = {.is_causal = true, .rotary = n.is_llama},
                                .activation = options.activation,
                                .dropout = options.dropout};
    return std::make_unique<Decoder>(n.depth(), block, options.context(), options.vocabulary());
  };
  const auto title = [](const std::string& name) {
    const DecoderName n(name);
    return ModelTitle{n.is_llama ? "Llama-" : "GPT-", n.depth(),
                      fmt::format("×{}{}", n.width(), n.suffix())};
  };
  // A higher rate gains little with ReLU, and harms quadratic functions such as SwiGLU.
  const Recipe recipe = {.batch_size = 24,
                         .optimizer = "muon",
                         .lr = 0.014,
                         .weight_decay = 0.1,
                         .schedule = "linear",
                         .clip_grad = 1,
                         .steps = 280,
                         .warmup_share = 0.02,
                         .beta2 = 0.99};
  const Recipe fine_tuning = {.batch_size = 12,
                              .optimizer = "adamw",
                              .lr = 1e-4,
                              .weight_decay = 0.1,
                              .schedule = "cosine",
                              .clip_grad = 1,
                              .steps = 200,
                              .warmup_share = 0.05,
                              .beta2 = 0.99};
  return {
      .names =
          "gptDxW and llamaDxW (language models of D blocks and width W), gptDxW-bias (as GPT-2)",
      .spell = spell,
      .build = build,
      .classifier = "tokens",
      .recipe = recipe,
      .fine_tuning = fine_tuning,
      .adopt = adopt_gpt2,
      .task = language_modelling(),
      .title = title,
      .first_weights =
          "GPT-2’s, but with a deviation of 1/√width for the layers that feed the activation",
      .cores_per_run = 1};
}

}  // namespace wick
