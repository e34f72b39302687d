#pragma once

#include <wick/wick.hpp>

// Four heads of causal attention and a perceptron, each added to its normalised input.
struct Block : wick::Module {
  static constexpr int64_t width = 64;
  wick::LayerNorm& norm1 = add<wick::LayerNorm>("norm1", width);
  wick::Linear& qkv = add<wick::Linear>("qkv", width, 3 * width);
  wick::Linear& project = add<wick::Linear>("project", width, width);
  wick::LayerNorm& norm2 = add<wick::LayerNorm>("norm2", width);
  wick::Linear& expand = add<wick::Linear>("expand", width, 4 * width);
  wick::Activation& gelu = add<wick::Activation>("gelu", "gelu");
  wick::Linear& contract = add<wick::Linear>("contract", 4 * width, width);

  // (N, T, 64) → the same, by way of queries, keys and values that are each (N, 4, T, 16)
  wick::Tensor forward(const wick::Tensor& x) override {
    const wick::Tensor h = transpose(reshape(qkv(norm1(x)), {x.size(0), x.size(1), 12, -1}), 1, 2);
    const wick::Tensor heads = scaled_dot_product_attention(
        slice(h, 1, 0, 4), slice(h, 1, 4, 8), slice(h, 1, 8, 12), {.is_causal = true});
    const wick::Tensor y = x + project(reshape(transpose(heads, 1, 2), x.shape()));
    return y + contract(gelu(expand(norm2(y))));
  }
};

struct Transformer : wick::Module {
  static constexpr int64_t context = 64;
  wick::Embedding& bytes = add<wick::Embedding>("bytes", 256, Block::width);
  wick::Embedding& places = add<wick::Embedding>("places", context, Block::width);
  Block& block1 = add<Block>("block1");
  Block& block2 = add<Block>("block2");
  wick::LayerNorm& norm = add<wick::LayerNorm>("norm", Block::width);
  wick::Linear& head = add<wick::Linear>("head", Block::width, 256);

  // text: (N, T) → the logits of each next byte: (N, T, 256)
  wick::Tensor forward(const wick::Tensor& text) override {
    const wick::Tensor x = bytes(text) + places(wick::arange(text.size(1), text.device()));
    return head(norm(block2(block1(x))));
  }

  wick::Tensor loss(const wick::Tensor& text) {
    const wick::Tensor logits = (*this)(slice(text, 1, 0, -1));
    return cross_entropy(reshape(logits, {-1, 256}),
                         reshape(slice(text, 1, 1, text.size(1)), {-1}));
  }
};
