#include <algorithm>
#include <cstddef>

#include <wick/core/indexing.hpp>
#include <wick/core/kernels/host_memory.hpp>
#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/reference/reference_backend.hpp>

// Kernels that move elements about.

namespace wick::kernels {
namespace {

int64_t bytes_of(const View& x) { return x.numel() * element_size(x.dtype); }

}  // namespace

void* ReferenceBackend::allocate(int64_t bytes) { return allocate_on_host(bytes); }

void ReferenceBackend::release(void* block, int64_t bytes) noexcept {
  release_on_host(block, bytes);
}

void ReferenceBackend::upload(const void* host, const View& to) {
  std::copy_n(static_cast<const std::byte*>(host), bytes_of(to), to.as<std::byte>());
}

void ReferenceBackend::download(const View& from, void* host) {
  std::copy_n(from.as<std::byte>(), bytes_of(from), static_cast<std::byte*>(host));
}

void ReferenceBackend::fill(double value, const View& y) {
  with_type(y.dtype, [&]<class T>() { std::fill_n(y.as<T>(), y.numel(), convert<T>(value)); });
}

void ReferenceBackend::copy(const Shape& shape, const Strided& from, const Strided& to) {
  with_type(from.array.dtype, [&]<class From>() {
    with_type(to.array.dtype, [&]<class To>() {
      for_each_index(shape, [&](const Shape& index) {
        const From value = from.array.as<From>()[from.offset + offset_of(index, from.strides)];
        to.array.as<To>()[to.offset + offset_of(index, to.strides)] = convert<To>(value);
      });
    });
  });
}

}  // namespace wick::kernels
