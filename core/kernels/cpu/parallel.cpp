#ifdef __SSE__
#include <pmmintrin.h>
#endif

#include <wick/core/device.hpp>
#include <wick/core/kernels/cpu/packet.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>
#include <wick/core/support/threads.hpp>

namespace wick::kernels {
namespace {

constexpr int64_t floats_worth_a_thread = 8192;

// An x86 processor takes about a hundred times as long over a denormal number, and the tails of
// sigmoid and Adam's averages are full of them. The caller's own arithmetic is left as it was.
struct WithoutDenormals {
#ifdef __SSE__
  const unsigned before = _mm_getcsr();
  WithoutDenormals() { _mm_setcsr(before | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~WithoutDenormals() { _mm_setcsr(before); }
#endif
};

}  // namespace

Split::Split(int64_t count, int64_t job_size) : count_(count) {
  const int64_t useful = std::min(count, count * job_size / floats_worth_a_thread);
  parts_ = static_cast<int>(std::clamp<int64_t>(useful, 1, get_num_threads()));
}

void Split::run(const std::function<void(int, Range)>& work) const {
  run_in_parallel(parts_, [&](int part) {
    [[maybe_unused]] const WithoutDenormals mode{};
    work(part, {count_ * part / parts_, count_ * (part + 1) / parts_});
  });
}

void Split::sum(float* total, int64_t size, const std::function<void(Range, float*)>& work) const {
  const Scratch others((parts_ - 1) * size);
  const auto share = [&](int part) {
    return part == 0 ? total : others.data() + (part - 1) * size;
  };
  run([&](int part, Range jobs) { work(jobs, share(part)); });
  Split(size, parts_).run([&](int, Range some) {
    for (int part = 1; part < parts_; ++part) {
      floats(total + some.begin, some.size()) += floats(share(part) + some.begin, some.size());
    }
  });
}

}  // namespace wick::kernels
