#include <cmath>

#include <wick/core/ops/support.hpp>

namespace wick {
namespace {

constexpr const char* attention = "scaled_dot_product_attention";

// What is added to the scores (…, L, S): 0 where a query may see a key, and −∞ where it may not.
Tensor attention_bias(const Tensor& scores, const AttentionOptions& options) {
  const Tensor zero = empty_like(scores, {}).fill_(0);
  Tensor bias = zero;
  if (const Tensor& mask = options.attn_mask; mask.defined()) {
    require_same_device(attention, {scores, mask});
    require(broadcast_shapes(attention, mask.shape(), scores.shape()) == scores.shape(),
            "{}: the mask {} does not fit scores {}", attention, mask.shape(), scores.shape());
    bias = is_floating(mask.dtype()) ? mask.to(scores.dtype()) : where(mask, zero, -INFINITY);
  }
  if (!options.is_causal) return bias;
  return bias + triu(empty_like(scores, {scores.size(-2), scores.size(-1)}).fill_(-INFINITY), 1);
}

// An observer wants to see each part.
bool has_fused_kernels(const Tensor& x) {
  return backend(x).has_attention(x.dtype()) && x.numel() > 0 && !Observer::is_watching();
}

// Where the kernels find the heads: in the operation's inputs, and in its result.
struct HeadLayout {
  kernels::AttentionInputs (*inputs)(const std::vector<Tensor>&, const kernels::Attention&);
  Shape result_shape, result_strides;
};

Tensor fused_attention(const kernels::Attention& sizes, const std::vector<Tensor>& inputs,
                       const HeadLayout& layout) {
  const Tensor y = empty_like(inputs[0], layout.result_shape);
  launch<&Backend::attend>(y.device(), sizes, layout.inputs(inputs, sizes),
                           {view(y), layout.result_strides});

  const std::vector<Saved> saved(inputs.begin(), inputs.end());
  return record(attention, y, inputs, [sizes, layout, saved](const Tensor& dy) {
    std::vector<Tensor> x;
    Gradients dx;
    for (const Saved& each : saved) {
      x.push_back(*each);
      dx.push_back(empty_like(*each));
    }
    launch<&Backend::attend_backward>(dy.device(), sizes, layout.inputs(x, sizes),
                                      {view(dy), layout.result_strides}, layout.inputs(dx, sizes));
    return dx;
  });
}

// Of (…, tokens, channels), as a batch of single heads.
Shape strides_of_heads(int64_t tokens, int64_t channels) {
  return {tokens * channels, 0, channels, 1};
}

kernels::AttentionInputs in_three_tensors(const std::vector<Tensor>& x, const kernels::Attention&) {
  const auto heads = [](const Tensor& each) {
    return kernels::Strided{view(each), strides_of_heads(each.size(-2), each.size(-1))};
  };
  return {heads(x[0]), heads(x[1]), heads(x[2])};
}

kernels::AttentionInputs in_one_tensor(const std::vector<Tensor>& x,
                                       const kernels::Attention& sizes) {
  const kernels::View qkv = view(x[0]);
  const int64_t width = sizes.heads * sizes.key_width;
  const Shape strides = {sizes.queries * 3 * width, sizes.key_width, 3 * width, 1};
  return {{qkv, strides, 0}, {qkv, strides, width}, {qkv, strides, 2 * width}};
}

Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value,
              const AttentionOptions& options) {
  require_operands(attention, {query, key, value});
  require(query.dim() >= 2 && key.dim() >= 2 && value.dim() >= 2 &&
              query.size(-1) == key.size(-1) && key.size(-2) == value.size(-2),
          "{}: query {}, key {} and value {} are not (…, L, E), (…, S, E) and (…, S, V)", attention,
          query.shape(), key.shape(), value.shape());
  Shape stacked;
  for (const Tensor& x : {query, key, value}) {
    stacked = broadcast_shapes(attention, stacked, {x.shape().begin(), x.shape().end() - 2});
  }
  require(options.dropout_p >= 0 && options.dropout_p <= 1, "{}: dropout_p {} is not from 0 to 1",
          attention, options.dropout_p);

  require(options.scale || query.size(-1) > 0,
          "{}: the query {} is empty, and so has no scale 1/√E", attention, query.shape());
  const double scale = options.scale.value_or(1 / std::sqrt(query.size(-1)));
  const auto is_fusable = [&](const Tensor& x) {  // and so is not broadcast
    return has_fused_kernels(x) && x.numel() == numel(stacked) * x.size(-2) * x.size(-1);
  };
  if (!options.attn_mask.defined() && options.dropout_p == 0 && is_fusable(query) &&
      is_fusable(key) && is_fusable(value)) {
    Shape shape = stacked;
    shape.insert(shape.end(), {query.size(-2), value.size(-1)});
    return fused_attention(
        {numel(stacked), 1, query.size(-2), key.size(-2), key.size(-1), value.size(-1), scale,
         options.is_causal},
        {query, key, value},
        {in_three_tensors, shape, strides_of_heads(query.size(-2), value.size(-1))});
  }

  const Tensor scores = matmul_transposed(query * scale, key);
  Tensor weights;
  if (options.attn_mask.defined()) {
    // A row of −∞ alone would have a softmax of NaN.
    const Tensor bias = attention_bias(scores, options);
    const Tensor sees_any = sum(bias != -INFINITY, bias.dim() > 0 ? Axes(-1) : Axes(), true) > 0;
    weights = softmax(scores + where(sees_any, bias, 0)) * sees_any;
  } else {
    weights = softmax(options.is_causal ? scores + attention_bias(scores, options) : scores);
  }
  return matmul(dropout(weights, options.dropout_p), value);
}

// `shape` is x's as (N, T, heads, D). The gradient turns back by the same angles.
Tensor rotated(const Tensor& x, const Shape& shape, kernels::Rotation rotation) {
  const Tensor y = empty_like(x);
  launch<&Backend::rotate>(x.device(), view(alias(x, shape)), rotation, view(alias(y, shape)));
  rotation.direction = -rotation.direction;
  return record("rotary_positions", y, {x}, [shape, rotation](const Tensor& dy) {
    return Gradients{rotated(dy, shape, rotation)};
  });
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  Call call(attention, {query, key, value, options.attn_mask},
            {{"is_causal", options.is_causal}, {"training", options.dropout_p > 0}});
  if (options.scale) call.attributes.push_back({"scale", *options.scale});
  return call.result(attend(query, key, value, options));
}

Tensor rotary_positions(const Tensor& x, int64_t first_position) {
  const Call call("rotary_positions", {x}, {{"first_position", first_position}});
  require_operands(call);
  require(x.dim() >= 2 && x.size(-1) % 2 == 0,
          "rotary_positions: {} is not (…, T, D) with an even D", x.shape());
  const int64_t sequences = numel({x.shape().begin(), x.shape().end() - 2});
  return call.result(rotated(x, {sequences, x.size(-2), 1, x.size(-1)}, {first_position}));
}

Tensor self_attention(const Tensor& qkv, int64_t heads, const SelfAttentionOptions& options) {
  require_operands("self_attention", {qkv});
  require(qkv.dim() == 3 && heads >= 1 && qkv.size(2) % (3 * heads) == 0,
          "self_attention: {} is not (N, tokens, 3·width) for {} heads", qkv.shape(), heads);
  const int64_t batch = qkv.size(0);
  const int64_t tokens = qkv.size(1);
  const int64_t width = qkv.size(2) / 3;
  const int64_t channels = width / heads;
  require(!options.rotary || channels % 2 == 0,
          "self_attention: rotary positions need an even number of channels in a head, not {}",
          channels);
  if (has_fused_kernels(qkv) && !options.cache) {
    const Shape by_heads = {batch, tokens, 3 * heads, channels};
    return fused_attention(
        {batch, heads, tokens, tokens, channels, channels, 1 / std::sqrt(channels),
         options.is_causal},
        {options.rotary ? rotated(qkv, by_heads, {.heads = 2 * heads}) : qkv},
        {in_one_tensor, {batch, tokens, width}, {tokens * width, channels, width, 1}});
  }

  // (N, tokens, 3·width) → (N, 3·heads, tokens, channels)
  const Tensor x = transpose(reshape(qkv, {batch, tokens, 3 * heads, channels}), 1, 2);
  const int64_t earlier = options.cache ? options.cache->tokens() : 0;
  const auto part = [&](int64_t i) { return slice(x, 1, i * heads, (i + 1) * heads); };
  const Tensor query = options.rotary ? rotary_positions(part(0), earlier) : part(0);
  Tensor key = options.rotary ? rotary_positions(part(1), earlier) : part(1);
  Tensor value = part(2);
  AttentionOptions seen = {.is_causal = options.is_causal && earlier == 0};
  if (earlier > 0) {
    key = cat({options.cache->keys, key}, 2);
    value = cat({options.cache->values, value}, 2);
    if (options.is_causal && tokens > 1) {
      seen.attn_mask = tril(empty_like(x, {tokens, earlier + tokens}).fill_(1), earlier) > 0;
    }
  }
  if (options.cache) *options.cache = {key, value};
  const Tensor y = scaled_dot_product_attention(query, key, value, seen);
  return reshape(transpose(y, 1, 2), {batch, tokens, width});
}

}  // namespace wick
