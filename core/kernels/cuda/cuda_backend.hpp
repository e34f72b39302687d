#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <wick/core/kernels/backend.hpp>

namespace wick::kernels {

// If wick cannot use the card, each of these throws an Error that says what is missing.

// The calling thread's stream on a card, which starts on first use.
Backend& cuda_backend(int index);
// While `work` runs, that is a new stream, and not the one that other threads share.
void on_new_cuda_stream(int index, const std::function<void()>& work);
// As images_for_gpu.
std::shared_ptr<const View> cuda_images(int index, const View& host, uint64_t version);
// As reserve_gpu_memory and prove_gpu.
int64_t reserve_cuda_memory(int index, int64_t bytes);
std::optional<std::string> prove_cuda_card(int index, const std::string& build);
// This does not start the card.
std::string cuda_card_name(int index);

}  // namespace wick::kernels
