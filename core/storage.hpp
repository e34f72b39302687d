#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <wick/core/kernels/backend.hpp>

namespace wick {

// Owns one block of a device's memory.
class Storage {
 public:
  Storage(int64_t bytes, Device device)
      : device_(device), bytes_(bytes), data_(kernels::backend_for(device).allocate(bytes)) {}
  // Borrows host memory, and keeps its owner alive.
  Storage(void* data, int64_t bytes, std::shared_ptr<void> owner)
      : bytes_(bytes), data_(data), owner_(std::move(owner)) {}
  ~Storage() {
    if (!owner_) kernels::backend_for(device_).release(data_, bytes_);
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Device device() const { return device_; }
  int64_t bytes() const { return bytes_; }
  void* data() const { return data_; }

  // Counts changes in place, so that backward can tell that what it saved is out of date.
  uint64_t version() const { return version_; }
  void count_change() { ++version_; }

  bool is_rearranged = false;       // a copy where PyTorch has a view, as a slice is
  std::weak_ptr<Storage> original;  // of such a copy
  bool is_foreign = false;          // the values are from a file that wick did not write

 private:
  Device device_;
  int64_t bytes_;
  void* data_;
  std::shared_ptr<void> owner_;
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace wick
