#pragma once

#include <wick/core/kernels/cuda/device/common.cuh>
#include <wick/core/kernels/sampling.hpp>

namespace wick::kernels::cuda {

// A float becomes the nearest value that an integer type can hold, and NaN becomes 0.
template <class To, class From>
__device__ To convert(From value) {
  if constexpr (From(0.5) != 0 && To(0.5) == 0) {
    constexpr To most = sizeof(To) == 1 ? 0xff : 0x7fffffffffffffff;
    constexpr To least = static_cast<To>(~most);
    if (is_nan(value)) return 0;
    if (value <= static_cast<From>(least)) return least;
    if (value >= static_cast<From>(most)) return most;
  }
  return static_cast<To>(value);
}

template <class T>
__device__ void fill(double value, int64_t count, T* y) {
  for (int64_t i = first_column(); i < count; i += column_step()) y[i] = convert<T>(value);
}

__device__ void count_up(int64_t count, auto* y) {
  for (int64_t i = first_column(); i < count; i += column_step()) y[i] = i;
}

template <class T>
__device__ void dropout(const T* x, int64_t count, double p, uint64_t seed, const int64_t* draw,
                        T* y) {
  const DropoutMask mask(p, seed, *draw);
  for (int64_t i = first_column(); i < count; i += column_step()) {
    y[i] = x[i] * static_cast<T>(mask.keeps(i) ? mask.scale : 0);
  }
}

// Counters are read by many blocks, so a kernel of its own changes them.
__device__ void increase(const auto& counters, int64_t amount) {
  for (int64_t i = first_column(); i < counters.size; i += column_step()) *counters[i] += amount;
}

// Where the i-th element of `shape` lies in each of several arrays.        strides: (Arrays, rank)
template <int Arrays>
__device__ void locate(int64_t i, const auto& shape, const auto& strides,
                       int64_t (&offsets)[Arrays]) {
  for (int64_t& offset : offsets) offset = 0;
  for (int64_t axis = shape.size - 1; axis >= 0; --axis) {
    const int64_t outer = axis == 0 ? 0 : i / shape[axis];  // a flat array needs no division
    const int64_t index = i - outer * shape[axis];
    for (int k = 0; k < Arrays; ++k) offsets[k] += index * strides[k * shape.size + axis];
    i = outer;
  }
}

template <class From, class To>
__device__ void copy(int64_t count, const auto& shape, const auto& strides, const From* from,
                     int64_t from_offset, To* to, int64_t to_offset) {
  for (int64_t i = first_column(); i < count; i += column_step()) {
    int64_t offsets[2];
    locate(i, shape, strides, offsets);
    to[to_offset + offsets[1]] = convert<To>(from[from_offset + offsets[0]]);
  }
}

template <class Program, class T, int Capacity>
__device__ void map(Program, int64_t count, const auto& shape, const auto& strides,
                    const auto& inputs, const List<T*, Capacity>& outputs) {
  for (int64_t i = first_column(); i < count; i += column_step()) {
    int64_t offsets[Program::inputs];
    T in[Program::inputs];
    T out[Program::outputs];
    locate(i, shape, strides, offsets);
    for (int k = 0; k < Program::inputs; ++k) in[k] = inputs[k][offsets[k]];
    Program::run(in, out);
    for (int k = 0; k < Program::outputs; ++k) outputs[k][i] = out[k];
  }
}

}  // namespace wick::kernels::cuda
