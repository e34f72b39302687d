#include <atomic>
#include <optional>
#include <thread>

#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

TEST_CASE("a file lock makes the next one wait, or give up, and leaves no file") {
  const Scratch scratch;
  std::optional<FileLock> first(std::in_place, scratch / "lock", [] { FAIL("it is free"); });
  CHECK(first->is_held());
  CHECK_ERROR("busy", FileLock(scratch / "lock", [] { fail("busy"); }));
  CHECK_ERROR("asked", FileLock(scratch / "lock", {}, [] { fail("asked"); }));

  std::atomic<int> times_busy = 0;
  std::thread holder([&] {
    while (times_busy == 0) std::this_thread::yield();
    first.reset();
  });
  {
    const FileLock second(scratch / "lock", [&] { ++times_busy; });
    holder.join();
    CHECK_ERROR("busy", FileLock(scratch / "lock", [] { fail("busy"); }));
  }
  CHECK(times_busy == 1);
  CHECK(fs::is_empty(scratch / ""));

  scratch.write("lock", "the user's");
  CHECK(FileLock(scratch / "lock").is_held());
  CHECK(contents_of(scratch / "lock") == "the user's");
}

}  // namespace
}  // namespace wick::test
