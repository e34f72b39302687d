#include <atomic>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/data/catalog.hpp>
#include <wick/data/mapped_file.hpp>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

Tensor borrow_bytes(void* data, const Shape& shape, std::shared_ptr<void> owner) {
  auto storage = std::make_shared<Storage>(data, numel(shape), std::move(owner));
  return make_tensor(std::move(storage), shape, DType::uint8);
}

// Closes the file, which a mapping does not need.
Tensor map_and_close(int file, int64_t bytes, int protection, int flags, const fs::path& path) {
  void* data = file < 0 ? MAP_FAILED : mmap(nullptr, bytes, protection, flags, file, 0);
  const int cause = errno;
  if (file >= 0) close(file);
  if (data == MAP_FAILED) throw std::system_error(cause, std::generic_category(), path.string());
  return borrow_bytes(data, {bytes}, {data, [bytes](void* start) { munmap(start, bytes); }});
}

}  // namespace

fs::path cache_file(const std::string& name) {
  return cache_folder() / "decoded-pictures" / (name + std::string(cache_extension));
}

Tensor map_file(const fs::path& path) {
  // `ulimit -d` counts every page that could be written.
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  const int protection = limit.rlim_cur == RLIM_INFINITY ? PROT_READ | PROT_WRITE : PROT_READ;
  const auto bytes = static_cast<int64_t>(fs::file_size(path));
  return map_and_close(open(path.c_str(), O_RDONLY | O_CLOEXEC), bytes, protection,
                       MAP_PRIVATE | MAP_NORESERVE, path);
}

Tensor map_new_file(const fs::path& path, int64_t bytes) {
  fs::create_directories(path.parent_path());
  const std::string need =
      fmt::format("{} needs {}", path.string(), format_bytes(static_cast<double>(bytes)));
  // The run's own files must still fit.
  if (static_cast<uintmax_t>(bytes) > fs::space(path.parent_path()).available / 10 * 9) {
    throw std::system_error(ENOSPC, std::generic_category(), need);
  }
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0) throw std::system_error(errno, std::generic_category(), path.string());
  // A disk that fills up under a mapping ends the process, with no message.
#ifdef __APPLE__
  const int cause = ftruncate(file, bytes) == 0 ? 0 : errno;
#else
  const int cause = posix_fallocate(file, 0, bytes);
#endif
  if (cause != 0) {
    close(file);
    unlink(path.c_str());
    throw std::system_error(cause, std::generic_category(), need);
  }
  return map_and_close(file, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, path);
}

Tensor bytes_in_memory_or_on_disk(const Shape& shape) {
  const int64_t bytes = numel(shape);
  if (bytes < LoadOptions().cache_from || static_cast<double>(bytes) < available_memory() / 2) {
    require_memory(static_cast<double>(bytes), "holding the images");
    return Tensor::empty(shape, DType::uint8);
  }
  static std::atomic<int> count = 0;
  const fs::path path = cache_file(fmt::format("copy-{}-{}", getpid(), count++));
  const Tensor mapped = map_new_file(path, bytes);
  fs::remove(path);
  return part_of(mapped, 0, shape);
}

Tensor part_of(const Tensor& whole, int64_t start, const Shape& shape) {
  return borrow_bytes(view(whole).as<uint8_t>() + start, shape, whole.state().storage);
}

}  // namespace wick::data
