#include <wick/core/kernels/cpu/cpu_backend.hpp>
#include <wick/core/kernels/cpu/few_rows.hpp>
#include <wick/core/kernels/cpu/integer_pairs.hpp>

// For a token or two, reading the weights is all the work. Packing them would double it, and
// keeping them as 16-bit integers halves it.

namespace wick::kernels {
namespace {

// Each row is cut into pieces, which have a scale each and are filled up with zeros.
class RoundedRows {
 public:
  explicit RoundedRows(const Matrix& x)
      : pieces_(divide_up(x.columns, 2 * pairs_per_piece)),
        pairs_(Scratch::zeros(x.rows * pieces_ * pairs_per_piece)),
        scales_(x.rows * pieces_) {
    Split(x.rows, x.columns).run([&](int, Range rows) {
      for (int64_t i = rows.begin, at = i * pieces_; i < rows.end; ++i) {
        for_each_piece({0, x.columns}, 2 * pairs_per_piece, [&](Range ks) {
          scales_.data()[at] = round_row(x.at(i, ks.begin), ks.size(), piece(at));
          ++at;
        });
      }
    });
  }

  // Of row i and the other's row j.
  float product(int64_t i, const RoundedRows& other, int64_t j) const {
    Packet total = broadcast(0);
    for (int64_t a = i * pieces_, b = j * pieces_; a < (i + 1) * pieces_; ++a, ++b) {
      prefetch_after(other.piece(b), {0, pairs_per_piece});
      Packet sums = broadcast(0);
      for (int64_t k = 0; k < pairs_per_piece; k += lanes) {
        sums = add_products_of_pairs(sums, load(piece(a) + k), load(other.piece(b) + k));
      }
      total += sums_as_floats(sums) * (scales_.data()[a] * other.scales_.data()[b]);
    }
    return Eigen::internal::predux(total);
  }

 private:
  static constexpr int64_t pairs_per_piece = 128;

  float* piece(int64_t index) const { return pairs_.data() + index * pairs_per_piece; }

  int64_t pieces_;  // in a row
  Scratch pairs_, scales_;
};

}  // namespace

void linear_of_few_rows(const Matrix& x, const Matrix& weight, const Matrix& y, const float* bias,
                        Memo* of_weight) {
  const auto fill = [&](const auto& product) {
    Split(weight.rows, weight.columns).run([&](int, Range outputs) {
      for (int64_t j = outputs.begin; j < outputs.end; ++j) {
        for (int64_t i = 0; i < x.rows; ++i) {
          *y.at(i, j) = static_cast<float>(product(i, j) + (bias != nullptr ? bias[j] : 0));
        }
      }
    });
  };
  // Short rows would be mostly padding.
  if (of_weight && x.columns >= 256 && is_worth_rounding(weight.rows, x.columns, weight.rows)) {
    const auto kept = of_weight->recall<RoundedRows>({weight.rows, weight.columns},
                                                     [&] { return RoundedRows(weight); });
    const RoundedRows rounded(x);
    return fill([&](int64_t i, int64_t j) { return rounded.product(i, *kept, j); });
  }
  fill([&](int64_t i, int64_t j) {
    return sum_of(x.columns, std::multiplies(), x.at(i, 0), weight.at(j, 0));
  });
}

}  // namespace wick::kernels
