#pragma once

#include <cstdint>
#include <memory>

#include <wick/layers/layers.hpp>

// The block of every transformer, for images and for text. Tensors are (N, tokens, width).

namespace wick {

struct BlockOptions {
  int64_t width;
  int64_t head_width = 32;
  bool bias = true;  // in every layer
  bool rms_norm = false;
  SelfAttentionOptions attention = {};
  Formula activation;
  bool gated = activation.is_gated();
  double dropout = 0;

  std::unique_ptr<Module> make_norm() const {
    if (rms_norm) return std::make_unique<RMSNorm>(width);
    return std::make_unique<LayerNorm>(width, 1e-5, bias);
  }
};

class SelfAttention : public Module {
 public:
  explicit SelfAttention(const BlockOptions& options)
      : heads_(options.width / options.head_width),
        options_(options.attention),
        qkv_(add<Linear>("qkv", options.width, 3 * options.width, options.bias)),
        proj_(add<Linear>("proj", options.width, options.width, options.bias)) {}

  Tensor forward(const Tensor& x) override { return attend(x, nullptr); }

  Tensor attend(const Tensor& x, KeyValueCache* cache) {
    return proj_(self_attention(qkv_(x), heads_, {options_.is_causal, options_.rotary, cache}));
  }

 private:
  int64_t heads_;
  SelfAttentionOptions options_;
  Linear& qkv_;
  Linear& proj_;
};

// y = fc2(f(fc1(x))), or gated, y = fc2(f(fc1(x)) · value(x)), which makes SwiGLU of SiLU (Shazeer,
// 2020). The gated layer is two thirds as wide, so both have about as many parameters.
class FeedForward : public Module {
 public:
  explicit FeedForward(const BlockOptions& options)
      : hidden_(options.gated ? 16 * ((options.width + 5) / 6) : 4 * options.width),
        fc1_(add<Linear>("fc1", options.width, hidden_, options.bias)),
        act_(add<Activation>("act", options.activation.gate(), hidden_)),
        value_(options.gated ? &add<Linear>("value", options.width, hidden_, options.bias)
                             : nullptr),
        fc2_(add<Linear>("fc2", hidden_, options.width, options.bias)) {}

  Tensor forward(const Tensor& x) override {
    const Tensor z = act_(fc1_(x));
    return fc2_(value_ == nullptr ? z : z * (*value_)(x));
  }

 private:
  int64_t hidden_;
  Linear& fc1_;
  Activation& act_;
  Linear* value_;
  Linear& fc2_;
};

class TransformerBlock : public Module {
 public:
  explicit TransformerBlock(const BlockOptions& options)
      : norm1_(register_module("norm1", options.make_norm())),
        attn_(add<SelfAttention>("attn", options)),
        norm2_(register_module("norm2", options.make_norm())),
        mlp_(add<FeedForward>("mlp", options)),
        dropout_(add<Dropout>("dropout", options.dropout)) {}

  Tensor forward(const Tensor& x) override {
    const Tensor z = x + dropout_(attn_(norm1_(x)));
    return z + dropout_(mlp_(norm2_(z)));
  }

  // The same without dropout, for tokens that follow those in the cache.
  Tensor resume(const Tensor& x, KeyValueCache& cache) {
    const Tensor z = x + attn_.attend(norm1_(x), &cache);
    return z + mlp_(norm2_(z));
  }

 private:
  Module& norm1_;
  SelfAttention& attn_;
  Module& norm2_;
  FeedForward& mlp_;
  Dropout& dropout_;
};

}  // namespace wick
