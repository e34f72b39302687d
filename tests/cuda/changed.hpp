#pragma once

#include <utility>

#include <wick/core/device.hpp>

namespace wick::test {

// Gives a part of the machine another value for a while.
template <class T>
class Changed {
 public:
  Changed(T& part, T value) : part_(part), before_(std::exchange(part, std::move(value))) {}
  ~Changed() { part_ = before_; }

 private:
  T& part_;
  T before_;
};

// A card of this number has not started yet, so it knows of no kernel and holds no memory.
inline Device new_card() {
  static int last = 1;
  return Device::cuda(++last);
}

}  // namespace wick::test
