#include <wick/core/indexing.hpp>
#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/interpreter.hpp>
#include <wick/core/kernels/cpu/parallel.hpp>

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

// Some of the elements that `x` has when it is broadcast to `shape`.
void read_broadcast(const View& x, const Shape& shape, const Shape& strides, Range elements,
                    float* to) {
  for (int64_t at = elements.begin; at < elements.end;) {
    const float* from = x.as<float>() + offset_at(at, shape, strides);
    const int64_t count = std::min(shape.back() - at % shape.back(), elements.end - at);
    to = strides.back() == 0 ? std::fill_n(to, count, *from) : std::copy_n(from, count, to);
    at += count;
  }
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
    return ReferenceBackend::copy(shape, from, to);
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
  std::vector<int> whole;
  std::vector<std::pair<int, Shape>> stretched;
  for (int i = 0; i < program.inputs; ++i) {
    if (!program.reads(i) || inputs[i].numel() == 1) continue;
    if (inputs[i].numel() == size) {
      whole.push_back(i);
    } else {
      stretched.emplace_back(i, broadcast_strides(inputs[i].shape, shape));
    }
  }

  const int64_t block = std::min(size, Interpreter::usual_block);
  Split(divide_up(size, block), block).run([&](int, Range blocks) {
    Interpreter f(program, block);
    for (int i = 0; i < program.inputs; ++i) {
      if (program.reads(i)) floats(f.input(i), block) = *inputs[i].as<float>();
    }
    const Range elements = {blocks.begin * block, std::min(blocks.end * block, size)};
    for_each_piece(elements, block, [&](Range piece) {
      const int64_t count = piece.size();
      for (const int i : whole) f.read_input(i, inputs[i].as<float>() + piece.begin, count);
      for (const auto& [i, strides] : stretched) {
        read_broadcast(inputs[i], shape, strides, piece, f.input(i));
      }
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
  Split(x.shape[0], terms * columns).run([&](int, Range matrices) {
    std::vector<double> totals;
    for (int64_t a = matrices.begin; a < matrices.end; ++a) {
      totals.assign(columns, 0);
      for (int64_t n = 0; n < terms; ++n) {
        const float* row = x.as<float>() + (a * terms + n) * columns;
        for (int64_t b = 0; b < columns; ++b) totals[b] += row[b];
      }
      std::ranges::copy(totals, y.as<float>() + a * columns);
    }
  });
}

}  // namespace wick::kernels
