#pragma once

#include <any>
#include <memory>
#include <mutex>

#include <wick/core/shape.hpp>

namespace wick::kernels {

// Holds one thing that a kernel has made of an array, such as filters in the layout that it reads.
// The array's owner clears it whenever the array changes. Threads may share one.
class Memo {
 public:
  // The T that was made for this shape of the array, or else make()'s, which is then held.
  template <class T, class Make>
  std::shared_ptr<const T> recall(const Shape& shape, const Make& make) {
    using Held = std::shared_ptr<const T>;
    const std::scoped_lock lock(mutex_);
    if (std::any_cast<Held>(&held_) == nullptr || shape != shape_) {
      held_ = Held(std::make_shared<T>(make()));
      shape_ = shape;
    }
    return std::any_cast<Held>(held_);
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    held_.reset();
  }

 private:
  std::mutex mutex_;
  std::any held_;
  Shape shape_;
};

}  // namespace wick::kernels
