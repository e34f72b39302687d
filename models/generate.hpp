#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <wick/layers/module.hpp>

namespace wick {

struct GenerateOptions {
  int64_t count = 100;     // of new tokens
  double temperature = 1;  // 0 always takes the likeliest token
  int64_t top_k = 0;       // draw among only so many of the likeliest; 0 for all
  uint64_t seed = 0;
  bool cache = true;  // keep the keys and values of earlier tokens, and do not compute them again
  std::function<void(int64_t token)> on_token = {};
};

// The tokens that a gpt or llama from make_model writes after a prompt of at least one, in
// evaluation mode. It sees only the last tokens that fit its context.
std::vector<int64_t> generate(Module& network, const std::vector<int64_t>& prompt,
                              const GenerateOptions& options = {});

}  // namespace wick
