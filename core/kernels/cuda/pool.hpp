#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include <wick/core/kernels/cuda/status.hpp>

namespace wick::kernels::cuda {

// A card's memory. It comes from CUDA in segments, and each belongs to one stream, its home. A
// stream's kernels run in order, so it can use a released block again at once. Large blocks are cut
// from the smallest gap that holds them. A small one is a segment to itself, so that it cannot keep
// a large one from being freed, and is used again for the same size.
//
// A graph goes on using the addresses that it was recorded with, but only while it runs. So its
// stream's other graphs and tensors may use them in between. A graph is only out of date while a
// block that is younger than itself lies in one of its segments. Small blocks often outlive a step,
// so they keep out of those.
class Pool {
 public:
  using Home = int64_t;
  using Graph = int64_t;
  static constexpr Home common = 0;  // of the stream that threads share

  Home new_home() { return ++newest_; }
  void* allocate(int64_t bytes, Home home);
  void release(void* block);
  // The bytes that are free on the card, or idle in the pool.
  int64_t available() const;
  // Waits for the card, and frees the idle segments, apart from those of other streams' graphs.
  void trim(Home home);
  // For a stream that has done all its work. What is still in use passes to the common one.
  void retire(Home home);

  // One at a time.
  Graph begin_recording();
  void end_recording() { recording_.reset(); }
  bool can_replay(Graph graph) const;
  void forget(Graph graph);

 private:
  struct Segment {
    Owned<void*, cudaFree> memory;
    int64_t bytes;
    Home home;
    std::set<Graph> graphs = {};  // that use it
  };
  using Gaps = std::multimap<std::pair<Home, int64_t>, char*>;  // by size

  char* take_gap(int64_t bytes, Home home, bool any);
  char* take_segment(int64_t bytes, Home home, int64_t spared);
  void add_gap(char* start, int64_t bytes, Home home);
  int64_t remove_gap(char* start);  // gives its size, or 0 if none starts there
  void free_idle(Home home, bool of_others_too);
  Segment& segment_of(char* block) { return std::prev(segments_.upper_bound(block))->second; }

  std::map<char*, Segment> segments_;
  std::unordered_map<void*, int64_t> sizes_;  // of the blocks in use
  Gaps gaps_;
  std::map<char*, Gaps::iterator> gaps_by_address_;
  std::map<Graph, std::set<void*>> intruders_;  // the younger blocks in each graph's segments
  std::optional<Graph> recording_;
  int64_t newest_ = common;
};

}  // namespace wick::kernels::cuda
