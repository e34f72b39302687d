#include <exception>
#include <vector>

#ifdef __SSE__
#include <pmmintrin.h>
#endif

#include <wick/core/device.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

namespace wick::kernels {
namespace {

constexpr int64_t floats_worth_a_thread = 8192;

// An x86 processor takes about a hundred times as long over a denormal number, and the tails of
// sigmoid and Adam's averages are full of them. The caller's own arithmetic is left as it was.
void without_denormals(const std::function<void()>& work) {
#ifdef __SSE__
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  work();
  _mm_setcsr(mode);
#else
  work();
#endif
}

}  // namespace

Split::Split(int64_t count, int64_t job_size) : count_(count), threads_(get_num_threads()) {
  const int64_t useful = std::min(count, count * job_size / floats_worth_a_thread);
  parts_ = static_cast<int>(std::clamp<int64_t>(useful, 1, threads_));
}

void Split::run(const std::function<void(int, Range)>& work) const {
  std::vector<std::exception_ptr> failures(parts_);  // none may leave an OpenMP thread
  const auto run_part = [&](int part) {
    without_denormals([&] {
      try {
        work(part, {count_ * part / parts_, count_ * (part + 1) / parts_});
      } catch (...) {
        failures[part] = std::current_exception();
      }
    });
  };

  // The team is always whole, since OpenMP ends and restarts threads when its size changes.
#ifdef _OPENMP
#pragma omp parallel for schedule(static, 1) num_threads(threads_) if (parts_ > 1)
#endif
  for (int part = 0; part < parts_; ++part) run_part(part);

  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace wick::kernels
