#include <wick/core/indexing.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/interpreter.hpp>
#include <wick/core/kernels/cpu/prefetch.hpp>
#include <wick/core/kernels/cpu/reductions.hpp>
#include <wick/core/kernels/reference/array.hpp>
#include <wick/core/kernels/sampling.hpp>

// Kernels for arrays of any shape.

namespace wick::kernels {
namespace {

// Where the element that comes `position`th in `shape` lies.
int64_t offset_at(int64_t position, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (auto axis = std::ssize(shape) - 1; position > 0; --axis) {
    offset += position % shape[axis] * strides[axis];
    position /= shape[axis];
  }
  return offset;
}

// An input of `map` that is broadcast to a larger shape.
class Stretched {
 public:
  Stretched(int index, const View& x, const Shape& shape, int64_t block)
      : index_(index),
        x_(x.as<float>()),
        shape_(shape),
        strides_(broadcast_strides(x.shape, shape)) {
    // A bias or a mask repeats whole. With a block more of it laid out, any piece is in memory.
    const auto first = std::ranges::find_if(x.shape, [](int64_t size) { return size > 1; });
    if (std::equal(first, x.shape.end(), shape.end() - (x.shape.end() - first))) {
      period_ = x.numel();
      repeats_.assign(x_, x_ + period_);
      repeats_.resize(period_ + block);
      for (int64_t i = 0; i < block; ++i) repeats_[period_ + i] = repeats_[i];
    }
  }

  void read(Range elements, Interpreter& f) const {
    if (period_ > 0) {
      return f.read_input(index_, repeats_.data() + elements.begin % period_, elements.size());
    }
    // The last two axes are walked without a division.
    const int64_t columns = shape_.back();
    const int64_t matrix = shape_.end()[-2] * columns;
    float* to = f.input(index_);
    for (int64_t at = elements.begin; at < elements.end;) {
      const int64_t end = std::min(round_up(at + 1, matrix), elements.end);
      int64_t column = at % columns;
      for (int64_t row = offset_at(at - column, shape_, strides_); at < end;
           row += strides_.end()[-2]) {
        const int64_t count = std::min(columns - column, end - at);
        to = strides_.back() == 0 ? std::fill_n(to, count, x_[row])
                                  : std::copy_n(x_ + row + column, count, to);
        at += count;
        column = 0;
      }
    }
  }

 private:
  int index_;
  const float* x_;
  Shape shape_, strides_;
  int64_t period_ = 0;
  std::vector<float> repeats_;
};

// Between contiguous arrays of any dtypes. Denormal numbers are kept, so this uses no Split.
void convert_elements(int64_t count, const Strided& from, const Strided& to) {
  with_type(from.array.dtype, [&]<class From>() {
    with_type(to.array.dtype, [&]<class To>() {
      const From* source = from.array.as<From>() + from.offset;
      std::transform(source, source + count, to.array.as<To>() + to.offset,
                     [](From value) { return convert<To>(value); });
    });
  });
}

}  // namespace

void CpuBackend::fill(double value, const View& y) {
  if (y.dtype != DType::float32) return ReferenceBackend::fill(value, y);
  Split(y.numel(), 1).run([&](int, Range part) {
    floats(y.as<float>() + part.begin, part.size()) = static_cast<float>(value);
  });
}

void CpuBackend::copy(const Shape& shape, const Strided& from, const Strided& to) {
  if (from.array.dtype != DType::float32 || to.array.dtype != DType::float32 || numel(shape) <= 1) {
    const bool is_flat = from.strides == Shape{1} && to.strides == Shape{1};
    return is_flat ? convert_elements(shape[0], from, to) : ReferenceBackend::copy(shape, from, to);
  }
  // A job is one matrix of the last two axes.
  const auto axis = std::ssize(shape) - 2;
  const int64_t rows = axis < 0 ? 1 : shape[axis];
  const int64_t columns = shape.back();
  Split(numel(shape) / (rows * columns), rows * columns).run([&](int, Range matrices) {
    for (int64_t m = matrices.begin; m < matrices.end; ++m) {
      const auto first_of = [&](const Strided& x) {
        return x.array.as<float>() + x.offset + offset_at(m * rows * columns, shape, x.strides);
      };
      const float* source = first_of(from);
      float* target = first_of(to);
      const int64_t source_step = from.strides.back();
      const int64_t target_step = to.strides.back();
      for (int64_t row = 0; row < rows; ++row) {
        if (row > 0) {
          source += from.strides[axis];
          target += to.strides[axis];
        }
        if (source_step == 1 && target_step == 1) {
          floats(target, columns) = floats(source, columns);
        } else if (source_step == 0 && target_step == 1) {
          floats(target, columns) = *source;
        } else {
          for (int64_t i = 0; i < columns; ++i) target[i * target_step] = source[i * source_step];
        }
      }
    }
  });
}

void CpuBackend::map(const formula::Program& program, const Views& inputs, const Views& outputs) {
  const Shape& shape = outputs[0].shape;
  const int64_t size = numel(shape);
  if (outputs[0].dtype != DType::float32 || size == 0) {
    return ReferenceBackend::map(program, inputs, outputs);
  }
  const int64_t block = std::min(size, Interpreter::usual_block);
  std::vector<int> whole;
  std::vector<Stretched> stretched;
  for (int i = 0; i < program.inputs; ++i) {
    if (!program.reads(i) || inputs[i].numel() == 1) continue;
    if (inputs[i].numel() == size) {
      whole.push_back(i);
    } else {
      stretched.emplace_back(i, inputs[i], shape, block);
    }
  }

  Split(divide_up(size, block), block).run([&](int, Range blocks) {
    Interpreter f(program, block);
    for (int i = 0; i < program.inputs; ++i) {
      if (program.reads(i)) floats(f.input(i), block) = *inputs[i].as<float>();
    }
    const Range elements = {blocks.begin * block, std::min(blocks.end * block, size)};
    for_each_piece(elements, block, [&](Range piece) {
      const int64_t count = piece.size();
      for (const int i : whole) f.fetch_after(inputs[i].as<float>() + piece.begin);
      f.fetch_after(outputs[0].as<float>() + piece.begin);
      for (const int i : whole) f.read_input(i, inputs[i].as<float>() + piece.begin, count);
      for (const Stretched& input : stretched) input.read(piece, f);
      f.run(count, outputs[0].as<float>() + piece.begin);
      for (int64_t i = 1; i < std::ssize(outputs); ++i) {
        floats(outputs[i].as<float>() + piece.begin, count) = floats(f.output(i), count);
      }
    });
  });
}

void CpuBackend::sum(const View& x, const View& y) {
  if (x.dtype != DType::float32) return ReferenceBackend::sum(x, y);
  const int64_t terms = x.shape[1];
  const int64_t columns = x.shape[2];
  // A bias's gradient is a single matrix, so the threads share its columns.
  const int64_t pieces =
      x.shape[0] == 1 ? std::clamp<int64_t>(columns / 64, 1, get_num_threads()) : 1;
  Split(x.shape[0] * pieces, terms * columns / pieces).run([&](int, Range jobs) {
    std::vector<double> totals;
    for (int64_t job = jobs.begin; job < jobs.end; ++job) {
      const int64_t first = columns * (job % pieces) / pieces;
      const int64_t count = columns * (job % pieces + 1) / pieces - first;
      const float* row = x.as<float>() + job / pieces * terms * columns + first;
      float* sums = y.as<float>() + job / pieces * columns + first;
      if (columns == 1) {
        *sums = static_cast<float>(sum_of(terms, row));
        continue;
      }
      totals.assign(count, 0);
      double* total = totals.data();
      int64_t left = terms;
      for (; left >= 4; left -= 4, row += 4 * columns) {  // four rows for each trip to the totals
        for_each_element(count, [=](int64_t b) {
          total[b] =
              total[b] + row[b] + row[columns + b] + row[2 * columns + b] + row[3 * columns + b];
        });
      }
      for (; left > 0; --left, row += columns) {
        for_each_element(count, [=](int64_t b) { total[b] += row[b]; });
      }
      std::ranges::copy(totals, sums);
    }
  });
}

void CpuBackend::dropout(const View& x, double p, uint64_t seed, const View& draw, const View& y) {
  if (x.dtype != DType::float32) return ReferenceBackend::dropout(x, p, seed, draw, y);
  Split(x.numel(), 1).run([&](int, Range part) {
    const DropoutMask mask(p, seed, *draw.as<int64_t>());
    const auto scale = static_cast<float>(mask.scale);
    const float* from = x.as<float>() + part.begin;
    float* to = y.as<float>() + part.begin;
    for_each_element(part.size(), [=](int64_t i) {
      to[i] = from[i] * (mask.keeps(part.begin + i) ? scale : 0);
    });
  });
}

}  // namespace wick::kernels
