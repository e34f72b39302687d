#include <algorithm>
#include <cmath>
#include <memory>

#include <wick/core/indexing.hpp>
#include <wick/layers/inspect.hpp>
#include <wick/layers/inspect/support.hpp>

namespace wick {
namespace {

// The elements of a tensor that are not finite.
struct Anomalies {
  int64_t nans = 0;
  int64_t infinities = 0;
  int64_t first_nan = 0;

  explicit Anomalies(const Tensor& x) {
    if (!x.defined() || !is_floating(x.dtype())) return;
    inspect::with_elements(x, [&](auto elements) {
      for (size_t i = 0; i < elements.size(); ++i) {
        if (std::isfinite(elements[i])) continue;
        if (std::isinf(elements[i])) ++infinities;
        if (std::isnan(elements[i]) && nans++ == 0) first_nan = static_cast<int64_t>(i);
      }
    });
  }

  // Such as "NaN in 2 of 6 elements, first at [1, 0] of [2, 3]".
  std::string describe(const Shape& shape) const {
    if (shape.empty()) return "NaN";
    return fmt::format("NaN in {} of {} elements, first at {} of {}", nans, numel(shape),
                       index_at(first_nan, shape), shape);
  }
};

// An infinity may be meant, as in a mask. But most NaNs start as one, so the first is remembered.
struct FirstInfinity {
  std::string source;

  void note(const Anomalies& anomalies, const std::string& place) {
    if (anomalies.infinities > 0 && source.empty()) source = place;
  }
  std::string hint() const {
    return source.empty() ? "" : fmt::format("\nThe first infinity came from {}.", source);
  }
};

// A NaN among the inputs, or else their ranges, which show a wrong sign or an overflow.
std::string describe_inputs(const Operation& operation) {
  std::string text;
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    const Tensor& x = operation.inputs[i];
    const Anomalies anomalies(x);
    if (anomalies.nans > 0) {
      return fmt::format(
          "\nIts input {} already held {}. That came from outside the operations, as data and an "
          "optimizer's steps do.",
          i, anomalies.describe(x.shape()));
    }
    if (!x.defined() || x.numel() == 0) continue;
    text += inspect::with_elements(x, [&](auto elements) {
      const auto [least, most] = std::ranges::minmax(elements);
      return fmt::format("\nIts input {} runs from {} to {}.", i, least, most);
    });
  }
  return text;
}

class AnomalyDetector : public Observer {
 public:
  void see(const Operation& operation, Backward& backward) override {
    const std::string where = operation.layer.empty() ? "" : " in " + operation.layer;
    const std::string place = printable(operation.name + where);
    const Anomalies anomalies(operation.output);
    if (anomalies.nans > 0) {
      fail("{} produced {}.{}{}", place, anomalies.describe(operation.output.shape()),
           describe_inputs(operation), infinity_->hint());
    }
    infinity_->note(anomalies, place);

    // A gradient that nothing asked for is thrown away, and may be anything.
    std::vector<bool> wanted;
    wanted.reserve(operation.inputs.size());
    for (const Tensor& x : operation.inputs) wanted.push_back(x.defined() && x.requires_grad());

    // The engine puts "backward of" and the operation's name before these messages.
    backward = [backward = std::move(backward), wanted, place, where = printable(where),
                infinity = infinity_](const Tensor& dy) {
      if (const Anomalies given(dy); given.nans > 0) {
        fail("the gradient that reached it{} already held {}.{}", where, given.describe(dy.shape()),
             infinity->hint());
      }
      Gradients gradients = backward(dy);
      for (size_t i = 0; i < std::min(gradients.size(), wanted.size()); ++i) {
        if (!wanted[i]) continue;
        const Anomalies produced(gradients[i]);
        if (produced.nans > 0) {
          fail("the gradient for its input {}{} has {}.{}", i, where,
               produced.describe(gradients[i].shape()), infinity->hint());
        }
        infinity->note(produced, "the backward of " + place);
      }
      return gradients;
    };
  }

 private:
  std::shared_ptr<FirstInfinity> infinity_ = std::make_shared<FirstInfinity>();
};

}  // namespace

DetectAnomaly::DetectAnomaly() : observer_(std::make_unique<AnomalyDetector>()) {}
DetectAnomaly::~DetectAnomaly() = default;

}  // namespace wick
