#pragma once

namespace lesson {

// A number that counts how often two of its kind are multiplied. Halving is free.
struct Counted {
  double value = 0;
  static inline int multiplications = 0;

  friend Counted operator+(Counted a, Counted b) { return {a.value + b.value}; }
  friend Counted operator-(Counted a, Counted b) { return {a.value - b.value}; }
  friend Counted half(Counted a) { return {a.value / 2}; }
  friend Counted operator*(Counted a, Counted b) {
    ++multiplications;
    return {a.value * b.value};
  }
};

}  // namespace lesson
