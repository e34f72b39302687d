#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

namespace wick::kernels::cuda {

// Keeps released blocks of a card's memory for the next request of the same size. A block can be
// handed out again at once, because all kernels run in order on one stream.
//
// A recorded step goes on using the addresses that it saw. So each recording has an arena, which
// takes over every block that is allocated or released meanwhile, and shares it with nobody.
class Pool {
 public:
  using Arena = int64_t;

  void* allocate(int64_t bytes);
  void release(void* block, int64_t bytes);

  Arena begin_recording();
  void end_recording() { current_ = common; }
  bool recording() const { return current_ != common; }
  // Returns an arena's blocks to common use.
  void dissolve(Arena arena);

 private:
  static constexpr Arena common = 0;

  void* take_idle(Arena arena, int64_t bytes);
  void* ask_card(int64_t bytes);
  void free_idle();

  std::unordered_map<void*, Arena> owners_;
  std::map<Arena, std::multimap<int64_t, void*>> idle_;  // by size
  Arena current_ = common;
  Arena newest_ = common;
};

}  // namespace wick::kernels::cuda
