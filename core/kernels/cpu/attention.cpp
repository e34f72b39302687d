#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/packet_math.hpp>
#include <wick/core/kernels/cpu/product.hpp>

// Attention for one head and a band of its queries at a time, so that the weights P never leave the
// cache. The backward pass computes them again:
//
//   P = softmax(scale · q kᵀ)        y = P v
//   dv = Pᵀ dy        dP = dy vᵀ        dS = scale · P·(dP − Σ P·dP)
//   dq = dS k         dk = dSᵀ q
//
// P is kept transposed, with a query in each lane, so that no sum runs across a packet.

namespace wick::kernels {
namespace {

// Wide bands make better products, but narrow ones skip more of what a causal mask hides.
int64_t band_queries(const Attention& sizes) { return sizes.is_causal ? 32 : 64; }

Matrix head_of(const Attention& sizes, const Strided& x, int64_t job, int64_t tokens,
               int64_t channels) {
  const int64_t first = job / sizes.heads * x.strides[0] + job % sizes.heads * x.strides[1];
  return {x.array.as<float>() + x.offset + first, tokens, channels, x.strides[2]};
}

struct Head {
  Head(const Attention& sizes, const AttentionInputs& x, int64_t job)
      : query(head_of(sizes, x.query, job, sizes.queries, sizes.key_width)),
        key(head_of(sizes, x.key, job, sizes.keys, sizes.key_width)),
        value(head_of(sizes, x.value, job, sizes.keys, sizes.value_width)) {}

  void prefetch(Prefetcher& ahead) const {
    for (const Matrix& each : {query, key, value}) each.prefetch(ahead);
  }

  Matrix query, key, value;
};

Split by_heads(const Attention& sizes) {
  return {sizes.batch * sizes.heads, sizes.queries * sizes.keys};
}

// Pᵀ for a band of queries, and the keys that any of them sees.
[[gnu::flatten]] void softmax_of_columns(const Attention& sizes, Range queries, const Matrix p) {
  const auto scale = static_cast<float>(sizes.scale);
  Packet lane{};
  for (int i = 0; i < lanes; ++i) lane[i] = static_cast<float>(i);
  for (int64_t j = 0; j < p.columns; j += lanes) {
    float* column = p.data + j;
    Packet largest = broadcast(-INFINITY);
    for (int64_t key = 0; key < p.rows; ++key) {
      const int64_t hidden_lanes = sizes.is_causal ? key - queries.begin - j : 0;
      Packet score = scale * load(column + key * p.down);
      if (hidden_lanes > 0) score = lane < static_cast<float>(hidden_lanes) ? -INFINITY : score;
      store(column + key * p.down, score);
      largest = Eigen::internal::pmax(largest, score);
    }
    Packet total = broadcast(0);
    for_each_piece({0, p.rows}, 64, [&](Range keys) {  // one long float32 sum would drift
      Packet some = broadcast(0);
      for (int64_t key = keys.begin; key < keys.end; ++key) {
        const Packet weight = packet_math::exp(load(column + key * p.down) - largest);
        store(column + key * p.down, weight);
        some += weight;
      }
      total += some;
    });
    const Packet factor = 1 / total;
    for (int64_t key = 0; key < p.rows; ++key) {
      store(column + key * p.down, factor * load(column + key * p.down));
    }
  }
}

Matrix transposed_weights(const Attention& sizes, const Head& x, Range queries,
                          Multiplier& multiplier, const Scratch& memory) {
  const int64_t keys = sizes.is_causal ? std::min(queries.end, sizes.keys) : sizes.keys;
  const Matrix p = {memory.data(), keys, queries.size(), band_queries(sizes)};
  multiplier.multiply(x.key.some_rows({0, keys}), x.query.some_rows(queries).transposed(), p);
  softmax_of_columns(sizes, queries, p);
  return p;
}

// dPᵀ → dSᵀ
void differentiate_softmax(float scale, const Matrix p, float* dp) {
  const int64_t end = p.rows * p.down;
  for (int64_t j = 0; j < p.columns; j += lanes) {
    Packet mean = broadcast(0);
    for (int64_t at = j; at < end; at += p.down) mean += load(p.data + at) * load(dp + at);
    for (int64_t at = j; at < end; at += p.down) {
      store(dp + at, scale * load(p.data + at) * (load(dp + at) - mean));
    }
  }
}

}  // namespace

// A thread takes some positions of every sequence, and so computes each angle once.
void CpuBackend::rotate(const View& x, const Rotation& rotation, const View& y) {
  if (x.dtype != DType::float32) return ReferenceBackend::rotate(x, rotation, y);
  const int64_t tokens = x.shape[1];
  const int64_t half = x.shape[3] / 2;
  const int64_t width = x.shape[2] * 2 * half;
  const int64_t turned = rotation.heads * 2 * half;
  Split(tokens, x.shape[0] * width).run([&](int, Range positions) {
    const Scratch table(positions.size() * 2 * half);  // each position's cosines and then sines
    const auto cosines_at = [&](int64_t t) {
      return table.data() + (t - positions.begin) * 2 * half;
    };
    for (int64_t t = positions.begin; t < positions.end; ++t) {
      for (int64_t i = 0; i < half; ++i) {
        const double angle = rotation.angle(t, i, half);
        cosines_at(t)[i] = static_cast<float>(std::cos(angle));
        cosines_at(t)[half + i] = static_cast<float>(std::sin(angle));
      }
    }
    for (int64_t n = 0; n < x.shape[0]; ++n) {
      for (int64_t t = positions.begin; t < positions.end; ++t) {
        const float* cos = cosines_at(t);
        const float* sin = cos + half;
        const float* from = x.as<float>() + (n * tokens + t) * width;
        float* to = y.as<float>() + (n * tokens + t) * width;
        for (int64_t a = 0, b = half; a < turned; a += 2 * half, b += 2 * half) {
          for_each_element(half, [=](int64_t i) {
            to[a + i] = from[a + i] * cos[i] - from[b + i] * sin[i];
            to[b + i] = from[b + i] * cos[i] + from[a + i] * sin[i];
          });
        }
        std::copy(from + turned, from + width, to + turned);
      }
    }
  });
}

void CpuBackend::attend(const Attention& sizes, const AttentionInputs& x, const Strided& y) {
  const auto result = [&](int64_t job) {
    return head_of(sizes, y, job, sizes.queries, sizes.value_width);
  };
  by_heads(sizes).run([&](int, Range jobs) {
    const Scratch weights = Scratch::zeros(sizes.keys * band_queries(sizes));
    Multiplier multiplier;
    for (int64_t job = jobs.begin; job < jobs.end; ++job) {
      multiplier.ahead.clear();
      if (job + 1 < jobs.end) {
        Head(sizes, x, job + 1).prefetch(multiplier.ahead);
        result(job + 1).prefetch(multiplier.ahead);
      }
      const Head head(sizes, x, job);
      for_each_piece({0, sizes.queries}, band_queries(sizes), [&](Range queries) {
        const Matrix p = transposed_weights(sizes, head, queries, multiplier, weights);
        multiplier.multiply(p.transposed(), head.value.some_rows({0, p.rows}),
                            result(job).some_rows(queries));
      });
    }
  });
}

void CpuBackend::attend_backward(const Attention& sizes, const AttentionInputs& x,
                                 const Strided& dy, const AttentionInputs& dx) {
  const auto dresult = [&](int64_t job) {
    return head_of(sizes, dy, job, sizes.queries, sizes.value_width);
  };
  by_heads(sizes).run([&](int, Range jobs) {
    const Scratch weights = Scratch::zeros(sizes.keys * band_queries(sizes));
    const Scratch dweights = Scratch::zeros(sizes.keys * band_queries(sizes));
    Multiplier multiplier;
    for (int64_t job = jobs.begin; job < jobs.end; ++job) {
      multiplier.ahead.clear();
      if (job + 1 < jobs.end) {
        Head(sizes, x, job + 1).prefetch(multiplier.ahead);
        dresult(job + 1).prefetch(multiplier.ahead);
        Head(sizes, dx, job + 1).prefetch(multiplier.ahead);
      }
      const Head head(sizes, x, job);
      const Head dhead(sizes, dx, job);
      for (int64_t key = 0; key < sizes.keys; ++key) {
        std::fill_n(dhead.key.at(key, 0), sizes.key_width, 0.0F);
        std::fill_n(dhead.value.at(key, 0), sizes.value_width, 0.0F);
      }
      for_each_piece({0, sizes.queries}, band_queries(sizes), [&](Range queries) {
        const Matrix p = transposed_weights(sizes, head, queries, multiplier, weights);
        const Matrix ds = {dweights.data(), p.rows, p.columns, p.down};
        const Range keys = {0, p.rows};
        const Matrix dband = dresult(job).some_rows(queries);
        const Matrix dkey = dhead.key.some_rows(keys);
        const Matrix dvalue = dhead.value.some_rows(keys);
        multiplier.multiply(p, dband, dvalue, dvalue);
        multiplier.multiply(head.value.some_rows(keys), dband.transposed(), ds);
        differentiate_softmax(static_cast<float>(sizes.scale), p, ds.data);
        multiplier.multiply(ds, head.query.some_rows(queries), dkey, dkey);
        multiplier.multiply(ds.transposed(), head.key.some_rows(keys),
                            dhead.query.some_rows(queries));
      });
    }
  });
}

}  // namespace wick::kernels
