#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <exception>
#include <vector>

#include <wick/core/gpu.hpp>
#include <wick/core/kernels/cuda/stream.hpp>
#include <wick/core/kernels/sampling.hpp>
#include <wick/core/require.hpp>

namespace wick::kernels::cuda {
namespace {

// As in_range in device/rows.cuh writes it.
struct Note {
  int64_t taken, index, position, limit;
};
using Notes = std::array<Note, 2>;

// About as many blocks as a large card runs at once. It is not asked of the card, because the order
// of a sum would then depend on the card.
constexpr int64_t enough_blocks = 1024;

unsigned blocks_for(int64_t count, int64_t per_block, int64_t most) {
  return static_cast<unsigned>(std::clamp<int64_t>((count + per_block - 1) / per_block, 1, most));
}

// The power of two that covers `count`, up to `most`.
unsigned threads_for(int64_t count, int64_t most) {
  return std::bit_ceil(static_cast<unsigned>(std::clamp<int64_t>(count, 1, most)));
}

constexpr int64_t rows_per_thread = 4;  // with fewer, combining their sums would cost the most
constexpr int64_t widest_grid = INT32_MAX;

// Enough for 64 batches of 8,192 tokens, after which a Trainer waits for the card anyway.
constexpr int64_t outbox_bytes = int64_t{8} << 20;

Owned<void*, cudaFreeHost> pinned(int64_t bytes) {
  void* block = nullptr;
  check(cudaHostAlloc(&block, bytes, cudaHostAllocDefault), "pin memory for a batch");
  return Owned<void*, cudaFreeHost>(block);
}

}  // namespace

Stream::Stream(Card& card, Pool::Home home) : card_(card), home_(home) {
  const Lock lock = card.enter();
  // The default stream cannot be recorded, nor can one that waits for it.
  handle_.reset(create("open a stream", cudaStreamCreateWithFlags, cudaStreamNonBlocking));
  outbox_ = pinned(outbox_bytes);
  notes_ = static_cast<int64_t*>(card.pool.allocate(sizeof(Notes), home));
  clear_notes();
}

Stream::~Stream() {
  const Lock lock(card_.mutex);
  static_cast<void>(cudaStreamSynchronize(handle()));  // as in Destroy
  card_.pool.release(notes_);
  card_.pool.retire(home_);
}

View Stream::note(int64_t which) const { return {notes_ + 4 * which, DType::int64, {4}}; }

void Stream::clear_notes() {
  check(cudaMemsetAsync(notes_, 0, sizeof(Notes), handle()), "clear memory");
}

Lock Stream::take_turn() {
  Lock turn(mutex_);
  card_.select();
  return turn;
}

std::pair<Lock, Lock> Stream::enter() { return {Lock(mutex_), card_.enter()}; }

void* Stream::allocate(int64_t bytes) {
  const auto lock = enter();  // so that no block comes between a graph's check and its launch
  return card_.pool.allocate(bytes, home_);
}

void Stream::release(void* block, int64_t /*bytes*/) noexcept {
  const Lock lock(card_.mutex);
  card_.pool.release(block);
}

void Stream::require_not_recording(std::string_view action) const {
  require(!recording_, "a step that the GPU replays cannot {}. Do that before or after the step.",
          action);
}

void Stream::upload(const void* host, const View& to) {
  const Lock turn = take_turn();
  require_not_recording("copy from the CPU");
  const int64_t bytes = bytes_of(to);
  if (bytes == 0) return;
  const bool has_room = bytes <= outbox_bytes - outbox_used_;
  if (has_room) {
    host = std::memcpy(static_cast<char*>(outbox_.get()) + outbox_used_, host, bytes);
    outbox_used_ += bytes;
  }
  check(cudaMemcpyAsync(to.data, host, bytes, cudaMemcpyHostToDevice, handle()),
        "copy to the card");
  if (has_room) return;
  check(cudaStreamSynchronize(handle()), "copy to the card");  // the caller may now reuse `host`
  outbox_used_ = 0;
}

void Stream::download(const View& from, void* host) {
  const Lock turn = take_turn();
  require_not_recording("read a value back");
  if (from.numel() == 0) return;
  check(cudaMemcpyAsync(host, from.data, bytes_of(from), cudaMemcpyDeviceToHost, handle()),
        "copy from the card");
  synchronize();
}

void Stream::synchronize() {
  const Lock turn = take_turn();
  require_not_recording("wait for the GPU");
  Notes notes{};
  check(cudaMemcpyAsync(notes.data(), notes_, sizeof(notes), cudaMemcpyDeviceToHost, handle()),
        "finish its kernels");
  check(cudaStreamSynchronize(handle()), "finish its kernels");
  outbox_used_ = 0;

  const auto& [row, label] = notes;
  if (row.taken != 0 || label.taken != 0) clear_notes();
  require(row.taken == 0, "embedding, gather or nll_loss: index {} is outside a table of {} rows",
          row.index, row.limit);
  require(label.taken == 0, "cross_entropy: label {} at index {} is outside the classes 0 to {}",
          label.index, label.position, label.limit - 1);
}

std::shared_ptr<const View> Stream::take_images(const View& host, uint64_t version) {
  const auto lock = enter();
  require_not_recording("take a new data set");
  if (auto copy = card_.copy_of(host, version, *this)) return copy;
  const auto feed = std::make_shared<Feed>(card_, host);
  return {feed, &feed->stand_in()};
}

void Stream::launch(std::string_view kernel, const Grid& grid,
                    std::initializer_list<Argument> arguments) {
  std::vector<void*> values;
  for (const Argument& argument : arguments) {
    // CUDA copies the values, and does not change them.
    if (!argument.words.empty()) values.push_back(const_cast<int64_t*>(argument.words.data()));
  }
  const std::string source = entry_source(kernel, arguments);
  const auto lock = enter();
  check(cudaLaunchKernel(card_.load(kernel, source), grid.blocks, grid.threads, values.data(), 0,
                         handle()),
        fmt::format("launch {}", kernel));
}

class Stream::Replay {
 public:
  Replay(Stream& stream, std::function<void()> step)
      : stream_(stream), card_(stream.card_), step_(std::move(step)) {}
  ~Replay() { forget(); }
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  void operator()() {
    const Lock turn = stream_.take_turn();
    // A plain run comes first, which compiles the kernels, has cuDNN choose its algorithms and
    // fills the pool. Inside another step's recording, this step is just a part of that one.
    if (!warm_ || stream_.recording_ || failures_ == 2) {
      step_();
      warm_ = true;
      return;
    }
    prepare();
    check(cudaGraphLaunch(graph_.get(), stream_.handle()), "replay a step");
  }

 private:
  void prepare() {
    const Lock lock = card_.enter();
    if (graph_ && card_.pool.can_replay(memory_)) return;
    try {
      record();
    } catch (const GpuOutOfMemory& error) {
      forget();
      warm_ = false;  // a plain run can free idle memory of the wrong sizes, before a second try
      ++failures_;
      throw NoRoomToRecord(error.what());
    }
  }

  // Recording runs the step's host code, and none of its kernels.
  void record() {
    forget();
    // The relaxed mode lets the pool ask for memory, should the plain run not have left enough.
    check(cudaStreamBeginCapture(stream_.handle(), cudaStreamCaptureModeRelaxed), "record a step");
    memory_ = card_.pool.begin_recording();
    stream_.recording_ = true;
    std::exception_ptr failure;
    try {
      step_();
    } catch (...) {
      failure = std::current_exception();  // the stream is useless until the recording ends
    }
    stream_.recording_ = false;
    card_.pool.end_recording();
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream_.handle(), &graph);
    const Owned<cudaGraph_t, cudaGraphDestroy> recorded(graph);
    if (failure) {
      static_cast<void>(cudaGetLastError());  // as in check
      std::rethrow_exception(failure);
    }
    check(status, "finish recording a step");
    graph_.reset(create("prepare a recorded step", cudaGraphInstantiate, graph, 0ULL));
  }

  void forget() {
    const Lock lock(card_.mutex);
    graph_.reset();  // CUDA lets replays that are under way finish
    card_.pool.forget(memory_);
  }

  Stream& stream_;
  Card& card_;
  std::function<void()> step_;
  bool warm_ = false;
  int failures_ = 0;  // to find the memory for a recording
  Pool::Graph memory_ = 0;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

std::function<void()> Stream::replayable(std::function<void()> step) {
  return [replay = std::make_shared<Replay>(*this, std::move(step))] { (*replay)(); };
}

Grid Grid::flat(int64_t count) {
  return {.blocks = {blocks_for(count, block_size, 2 * enough_blocks)}, .threads = {block_size}};
}

// A warp of 32 threads reads neighbouring columns, and with fewer columns, neighbouring rows.
Grid Grid::sliced(int64_t rows, int64_t columns) {
  const unsigned width = threads_for(columns, 32);
  const unsigned height = block_size / width;
  const unsigned across = blocks_for(columns, width, widest_grid);
  const unsigned down =
      blocks_for(rows, height * rows_per_thread, std::max<int64_t>(enough_blocks / across, 1));
  return {.blocks = {across, down}, .threads = {width, height}};
}

Grid Grid::whole(int64_t rows, int64_t columns) {
  const unsigned height = threads_for(rows / rows_per_thread, block_size);
  const unsigned width = block_size / height;
  return {.blocks = {blocks_for(columns, width, widest_grid)}, .threads = {width, height}};
}

Feed::Feed(Card& card, const View& images)
    : card_(card), images_(images), stand_in_{this, images.dtype, images.shape} {
  card.feeds.insert(this);
}

Feed::~Feed() {
  const Lock lock(card_.mutex);
  card_.finish_all_streams();
  stagings_.clear();
  card_.feeds.erase(this);
}

// CUDA calls this on a thread of its own, when the stream has come that far.
void Feed::gather(void* staging) {
  const auto& [images, sampling, count, position, pixels] = *static_cast<Staging*>(staging);
  const int64_t first = *static_cast<int64_t*>(position.get());
  const int64_t bytes = bytes_of(images[0]);
  for (int64_t n = 0; n < count; ++n) {
    const int64_t image = sample_at(first + n, images.shape[0], sampling).image;
    std::memcpy(static_cast<char*>(pixels.get()) + n * bytes, images[image].data, bytes);
  }
}

void Feed::fetch(Stream& stream, const BatchSource& source, const View& to) {
  const int64_t count = to.shape[0];
  auto staging = std::ranges::find_if(stagings_, [&](const Staging& each) {
    return each.count == count && each.sampling.seed == source.sampling.seed &&
           each.sampling.shuffle == source.sampling.shuffle;
  });
  if (staging == stagings_.end()) {
    staging = stagings_.insert(
        staging, {images_, source.sampling, count, pinned(sizeof(int64_t)), pinned(bytes_of(to))});
  }

  constexpr std::string_view task = "fetch a batch";
  check(cudaMemcpyAsync(staging->position.get(), source.position.data, sizeof(int64_t),
                        cudaMemcpyDeviceToHost, stream.handle()),
        task);
  check(cudaLaunchHostFunc(stream.handle(), gather, &*staging), task);
  check(cudaMemcpyAsync(to.data, staging->pixels.get(), bytes_of(to), cudaMemcpyHostToDevice,
                        stream.handle()),
        task);
}

}  // namespace wick::kernels::cuda
