#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include <cuda_runtime_api.h>

#include <wick/core/kernels/backend.hpp>
#include <wick/core/kernels/cuda/card.hpp>
#include <wick/core/kernels/cuda/source.hpp>

namespace wick::kernels::cuda {

// How a kernel's threads are laid over a table. device/common.cuh has the other side of this.
struct Grid {
  dim3 blocks;
  dim3 threads;

  // For a flat array, which the threads cross in strides.
  static Grid flat(int64_t count);
  // Each column gets threads of its own, in as many slices of the rows as keep the card busy.
  static Grid sliced(int64_t rows, int64_t columns);
  // The same in one slice, so that one block sees the whole of a column.
  static Grid whole(int64_t rows, int64_t columns);

  int64_t slices() const { return blocks.y; }
};

// The half of the backend that computes nothing: a queue of work that a card runs in order, and the
// memory for that work. Several streams can keep one card busy.
class Stream : public Backend {
 public:
  // `home` is this stream's part of the card's pool.
  Stream(Card& card, Pool::Home home);
  ~Stream() override;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Keeps other threads from this stream and from its card while the result lives.
  [[nodiscard]] std::pair<Lock, Lock> enter();
  const Card& card() const { return card_; }
  cudaStream_t handle() const { return handle_.get(); }

  void* allocate(int64_t bytes) final;
  void release(void* block, int64_t bytes) noexcept final;

  // This waits for the stream only if the outbox has no room.
  void upload(const void* host, const View& to) final;
  // These wait until the stream has caught up. Other streams go on meanwhile.
  void download(const View& from, void* host) final;
  void synchronize() final;
  std::shared_ptr<const View> take_images(const View& host, uint64_t version);

  // Queues a call of the function `kernel` in device/, which is compiled when first needed.
  void launch(std::string_view kernel, const Grid& grid, std::initializer_list<Argument> arguments);

  // The first call runs `step`, the second records it as a graph, and the rest replay that.
  // It is recorded again if its memory has been put to other use. See also NoRoomToRecord.
  std::function<void()> replayable(std::function<void()> step) final;

 protected:
  // Where gathering and cross-entropy note an index that is out of range. The next wait for the
  // card throws an Error that names it.
  View bad_row_note() const { return note(0); }
  View bad_label_note() const { return note(1); }

 private:
  class Replay;

  // Like enter(), but it leaves the card to other streams.
  [[nodiscard]] Lock take_turn();
  void require_not_recording(std::string_view action) const;
  View note(int64_t which) const;
  void clear_notes();

  Card& card_;
  Pool::Home home_;
  std::recursive_mutex mutex_;  // taken before the card's
  Owned<cudaStream_t, cudaStreamDestroy> handle_;
  bool recording_ = false;
  int64_t* notes_ = nullptr;
  // Pinned memory that holds uploads until the card has fetched them.
  Owned<void*, cudaFreeHost> outbox_;
  int64_t outbox_used_ = 0;
};

// The images of a data set that is too large for the card. They stay where they are, in memory or
// in a mapped file, and each batch passes through pinned memory, which a card can copy from by
// itself. The host's part in that is queued like a kernel, so a replayed step includes it.
class Feed {
 public:
  Feed(Card& card, const View& images);
  ~Feed();
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  // Has the images' shape, and this feed's own address.
  const View& stand_in() const { return stand_in_; }

  // Queues the copying of the next images that `source` draws, in that order.
  void fetch(Stream& stream, const BatchSource& source, const View& to);

 private:
  // What the host needs to gather batches of one size.
  struct Staging {
    View images;
    Sampling sampling;
    int64_t count;
    Owned<void*, cudaFreeHost> position, pixels;
  };
  static void gather(void* staging);

  Card& card_;
  View images_, stand_in_;
  std::list<Staging> stagings_;
};

}  // namespace wick::kernels::cuda
