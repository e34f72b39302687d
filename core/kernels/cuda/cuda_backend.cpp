#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include <wick/core/kernels/cuda/cuda_backend.hpp>
#include <wick/core/kernels/cuda/kernels.hpp>

namespace wick::kernels {
namespace {

struct StartedCard {
  explicit StartedCard(int index) : card(index), common_stream(card, cuda::Pool::common) {}
  cuda::Card card;
  cuda::CudaBackend common_stream;
};

StartedCard& started(int index) {
  // Never destroyed: a global tensor may release its memory after main has returned, and CUDA shuts
  // itself down in an order of its own.
  static auto& cards = *new std::map<int, StartedCard>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return cards.try_emplace(index, index).first->second;
}

thread_local cuda::CudaBackend* own_stream = nullptr;

// cuDNN and cuBLAS may wait for the whole card as they start and end, so both hold its lock.
class OwnStream {
 public:
  explicit OwnStream(cuda::Card& card) : card_(card), before_(own_stream) {
    const cuda::Lock lock = card.enter();
    own_stream = &stream_.emplace(card, card.pool.new_home());
  }
  ~OwnStream() {
    const cuda::Lock lock(card_.mutex);
    stream_.reset();
    own_stream = before_;
  }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

 private:
  cuda::Card& card_;
  cuda::CudaBackend* before_;
  std::optional<cuda::CudaBackend> stream_;
};

}  // namespace

Backend& cuda_backend(int index) {
  if (own_stream != nullptr && own_stream->card().index() == index) return *own_stream;
  return started(index).common_stream;
}

std::shared_ptr<const View> cuda_images(int index, const View& host, uint64_t version) {
  return static_cast<cuda::Stream&>(cuda_backend(index)).take_images(host, version);
}

int64_t reserve_cuda_memory(int index, int64_t bytes) {
  cuda::Card& card = started(index).card;
  const cuda::Lock lock = card.enter();
  const int64_t available = card.pool.available();
  if (bytes <= available) card.kept_for_training = std::max(card.kept_for_training, bytes);
  return available;
}

void on_new_cuda_stream(int index, const std::function<void()>& work) {
  StartedCard& on = started(index);
  on.common_stream.synchronize();  // so that `work` can read the tensors that were made before
  const OwnStream stream(on.card);
  work();
  own_stream->synchronize();
}

}  // namespace wick::kernels
