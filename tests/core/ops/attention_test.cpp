#include <wick/core/random.hpp>
#include <wick/tests/support/tensors.hpp>

// In float32 a backend may fuse attention. In float64 it is always composed of other operations,
// whose gradients are checked by finite differences.

using namespace wick;
using namespace wick::test;

namespace {

using Attend = std::function<Tensor(const std::vector<Tensor>&)>;

void check_against_float64(const std::vector<Shape>& shapes, const Attend& attend) {
  std::vector<Tensor> single;
  std::vector<Tensor> exact;
  for (const Shape& shape : shapes) {
    single.push_back(randn(shape).set_requires_grad());
    exact.push_back(single.back().detach().to(DType::float64).set_requires_grad());
  }
  const Tensor y = attend(single);
  const Tensor wanted = attend(exact);
  CHECK_CLOSE(y, wanted);
  const Tensor dy = randn(y.shape());
  y.backward(dy);
  wanted.backward(dy.to(DType::float64));
  for (size_t i = 0; i < shapes.size(); ++i) CHECK_CLOSE(single[i].grad(), exact[i].grad());
}

}  // namespace

TEST_CASE("attention in float32 matches float64 on random shapes") {
  Random random(4);
  for (int i = 0; i < 8; ++i) {
    const int64_t longest = i < 4 ? 20 : 80;  // the fused kernel takes 64 queries at a time
    const int64_t heads = i < 4 ? 1 + random.below(3) : 1;
    const int64_t queries = longest - random.below(longest / 4);
    const int64_t keys = 1 + random.below(longest + 10);
    const int64_t key_width = 1 + random.below(20);
    const int64_t value_width = 1 + random.below(20);
    INFO(queries, " queries and ", keys, " keys, case ", i);
    check_against_float64(
        {{heads, queries, key_width}, {heads, keys, key_width}, {heads, keys, value_width}},
        [&](const std::vector<Tensor>& x) {
          return scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = i % 2 == 0});
        });
  }
}

TEST_CASE("self-attention reads each head's queries, keys and values from one tensor") {
  check_against_float64({{2, 19, 45}},
                        [](const std::vector<Tensor>& x) { return self_attention(x[0], 3); });
  const Tensor qkv = randn({1, 5, 12});
  const auto second_head = [&](int64_t part) { return slice(qkv, 2, 4 * part + 2, 4 * part + 4); };
  CHECK_CLOSE(slice(self_attention(qkv, 2), 2, 2, 4),
              scaled_dot_product_attention(second_head(0), second_head(1), second_head(2)));
  CHECK_ERROR("for 3 heads", self_attention(qkv, 3));
}

TEST_CASE("causal self-attention with rotary positions matches float64, and its parts") {
  const SelfAttentionOptions llama = {.is_causal = true, .rotary = true};
  for (const int64_t tokens : {1, 19, 70}) {
    check_against_float64({{2, tokens, 36}}, [&](const std::vector<Tensor>& x) {
      return self_attention(x[0], 2, llama);
    });
  }
  const std::vector<Tensor> x = chunk(randn({2, 5, 12}), 3, 2);
  CHECK_CLOSE(self_attention(cat(x, 2), 1, llama),
              scaled_dot_product_attention(rotary_positions(x[0]), rotary_positions(x[1]), x[2],
                                           {.is_causal = true}));
  CHECK_ERROR("even number", self_attention(randn({1, 2, 9}), 1, llama));
}

TEST_CASE("self-attention with a cache gives in pieces what it gives at once") {
  const Tensor qkv = randn({2, 7, 24});
  KeyValueCache cache;
  std::vector<Tensor> pieces;
  for (const int64_t stop : {3, 4, 7}) {
    pieces.push_back(self_attention(slice(qkv, 1, cache.tokens(), stop), 2, {true, true, &cache}));
  }
  CHECK_CLOSE(cat(pieces, 1), self_attention(qkv, 2, {true, true}));
}

TEST_CASE("rotary positions pair each channel with one in the other half") {
  const Tensor x = tensor({1, 0, 0, 2, 1, 0, 0, 2}, Shape{2, 4});
  const Values second = {std::cos(1), -2 * std::sin(0.01), std::sin(1), 2 * std::cos(0.01)};
  CHECK_CLOSE(slice(rotary_positions(x), 0, 0, 1), {1, 0, 0, 2});
  CHECK_CLOSE(slice(rotary_positions(x), 0, 1, 2), second);
  CHECK_CLOSE(slice(rotary_positions(x, 1), 0, 0, 1), second);
  CHECK_SHAPE(rotary_positions(randn({3, 0, 4})), {3, 0, 4});
  CHECK_ERROR("even D", rotary_positions(randn({2, 3})));
}

TEST_CASE("RMS norm divides by the root of the mean square") {
  const Tensor x = randn({3, 21}) + 2;
  const Tensor weight = randn({21});
  CHECK_CLOSE(rms_norm(x, {21}, weight, 0.1), x * rsqrt(mean(x * x, -1, true) + 0.1) * weight);
  CHECK_ERROR("rms_norm: input", rms_norm(x, {3}));
}
