#include <wick/core/ops/support.hpp>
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
