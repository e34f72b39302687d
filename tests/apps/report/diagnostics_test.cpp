#include <cmath>

#include <doctest/doctest.h>

#include <wick/apps/experiment/run/diagnostics.hpp>
#include <wick/layers/layers.hpp>

namespace wick::apps {

TEST_CASE("diagnostics are the moments, flat shares and gradient that one works out by hand") {
  Sequential network;
  auto& linear = network.append<Linear>(2, 2, false);
  linear.weight.detach().copy_(Tensor::from({1, 0, 0, 1}, Shape{2, 2}));
  network.append<Activation>("a*relu(x) where a=2");
  // The second channel is dead, and the first is flat for one image. The logits are (2, 0), (0, 0).
  const Minibatch batch{Tensor::from({1, -1, -3, -2}, Shape{2, 2}),
                        Tensor::zeros({2}, DType::int64)};
  const std::vector<LayerDiagnostics> rows =
      diagnose(network, batch, image_classification().objective({}).loss);
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].layer == "1");
  CHECK(rows[0].mean == doctest::Approx(0.5));
  CHECK(rows[0].deviation == doctest::Approx(std::sqrt(0.75)));
  CHECK(rows[0].saturated == 0.75);
  CHECK(rows[0].zero == 0.75);
  CHECK(rows[0].dead == 0.5);
  CHECK(rows[0].parameters == std::vector{2.0});
  // Alone, the first image gives the norm a·(1 − softmax), and the second 0.
  CHECK(rows[0].gradient_norm == doctest::Approx(2 / (1 + std::exp(2.0)) / std::sqrt(2.0)));

  // A constant is flat everywhere, and nowhere zero.
  network.append<Activation>("0*x + 1");
  const LayerDiagnostics constant =
      diagnose(network, batch, image_classification().objective({}).loss).at(1);
  CHECK(constant.saturated == 1);
  CHECK(constant.zero == 0);
}

}  // namespace wick::apps
