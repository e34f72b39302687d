#include <chrono>
#include <thread>

#include <wick/core/observer.hpp>
#include <wick/layers/inspect/support.hpp>
#include <wick/tests/support/tensors.hpp>

namespace wick::test {
namespace {

using inspect::Summary;
using inspect::Trace;

struct Twice : Module {
  Linear& shared = add<Linear>("shared", 4, 4);
  Linear& unused = add<Linear>("unused", 4, 1);
  Tensor forward(const Tensor& x) override { return shared(relu(shared(x))); }
};

std::string operations_of(const Trace& trace) {
  std::string text;
  for (const auto& row : trace.rows) text += (row.is_backward ? " <" : " ") + row.operation;
  return text;
}

TEST_CASE("a summary counts shared parameters once, and their work each time") {
  Twice model;
  model.to(device);
  CHECK(summary(model, randn({100, 4})) == R"(layer   operations  output    parameters  FLOPs
shared  linear      [100, 4]          20  3,200
        relu        [100, 4]
shared  linear      [100, 4]              3,200
total                                 25  6,400
)");
}

TEST_CASE("ResNet-20 has the parameters and FLOPs that PyTorch counts") {
  ResNet model;
  model.to(device);
  // The convolutions' work is in proportion to the pixels: 81,100,800 at 32×32.
  const Summary small(model, randn({1, 8, 8, 3}));
  CHECK(small.parameters == 269722);
  CHECK(small.flops == 81100800 / 16 + 1280);
  int64_t parameters = 0;
  for (const auto& row : small.rows) parameters += row.parameters;
  CHECK(parameters == small.parameters);
  CHECK(small.rows[3].layer == "layer1.0.conv1");
}

TEST_CASE("a summary leaves the model and its graphs as they were, even if it fails") {
  Sequential model;
  const auto& live = model.append<BatchNorm2d>(2);
  auto& frozen = model.append<BatchNorm2d>(2);
  model.append<Linear>(3, 1);
  model.to(device);
  frozen.eval();
  const Tensor pending = sum(frozen(randn({4, 2})));

  CHECK_ERROR("does not fit", summary(model, randn({4, 2})));
  CHECK_CLOSE(live.running_mean, Values{0, 0}, 0);
  CHECK(live.num_batches_tracked.item() == 0);
  CHECK((live.is_training() && !frozen.is_training()));
  CHECK_NOTHROW(pending.backward());
  CHECK_FALSE(Observer::is_watching());
}

TEST_CASE("a trace lists each pass with its norms") {
  const Tensor w = leaf({1, 2});
  const Tensor x = tensor({3, 2});
  const Tensor dy = tensor({2}, Shape{});
  const Trace trace([&] { sum(w * x).backward(dy); });
  REQUIRE(operations_of(trace) == " multiply sum <sum <multiply");
  CHECK(trace.rows[0].norm == doctest::Approx(5));
  CHECK(trace.rows[1].norm == doctest::Approx(7));
  CHECK(trace.rows[2].norm == doctest::Approx(2));
  CHECK_FALSE(trace.rows[2].leaf_norm);
  CHECK(trace.rows[3].norm == doctest::Approx(std::sqrt(8)));
  CHECK(trace.rows[3].leaf_norm.value() == doctest::Approx(std::hypot(6, 4)));
  CHECK_CLOSE(w.grad(), {6, 4});
  CHECK(contains(trace.table(), "7.211\ntotal"));
}

TEST_CASE("a trace tells flat elements from dead channels") {
  const Tensor x = leaf({-20, -1, 1, 2, -30, 1, 3, 20}, Shape{2, 4});
  const Trace trace([&] {
    relu(x);
    activation(x, Formula("sigmoid"));
    activation(x, Formula("lrelu"));
    relu(x.detach());
  });
  CHECK(trace.rows[0].saturation.value().flat == 3.0 / 8);
  CHECK(trace.rows[0].saturation.value().dead == 1.0 / 4);
  CHECK(trace.rows[1].saturation.value().flat == 3.0 / 8);
  CHECK(trace.rows[1].saturation.value().dead == 1.0 / 4);
  CHECK(trace.rows[2].saturation.value().flat == 0);
  CHECK_FALSE(trace.rows[3].saturation);
  CHECK_FALSE(x.grad().defined());
  CHECK(contains(trace.table(), "37.5%  25.0%"));
}

TEST_CASE("a trace charges time to the pass that took it") {
  const auto pause = [](int ms) { std::this_thread::sleep_for(std::chrono::milliseconds(ms)); };
  const Tensor x = leaf({1});
  const Trace trace([&] {
    pause(5);
    record("slow", x.detach(), {x}, [&](const Tensor& dy) {
      pause(20);
      return Gradients{dy};
    }).backward();
  });
  REQUIRE(operations_of(trace) == " slow <slow");
  CHECK(trace.rows[0].seconds >= 0.005);
  CHECK(trace.rows[1].seconds >= 0.02);
}

TEST_CASE("a traced ResNet is unfused, and gets the same gradients") {
  ResNet model({.depth = 8}, Formula("lsilu"));
  model.to(device);
  const Tensor images = randn({4, 4, 4, 3});
  const auto loss = [&] { return cross_entropy(model(images), indices({0, 1, 2, 3})); };
  const Tensor first = model.parameters()[0];

  const Trace trace([&] {
    const DetectAnomaly detect_anomaly;
    loss().backward();
  });
  CHECK(operations_of(trace).starts_with(" conv2d batch_norm activation conv2d"));
  CHECK(operations_of(trace).ends_with(" <activation <batch_norm <conv2d"));
  CHECK(trace.rows[5].layer == "layer1.0.act1");

  const Tensor traced = first.grad();
  model.zero_grad();
  const Tensor fused = loss();
  CHECK(contains(to_dot(fused), "conv_norm_activate"));
  fused.backward();
  CHECK_CLOSE(first.grad(), traced, 1e-3);
}

TEST_CASE("a graph may outlive a trace, or be older") {
  const Tensor x = leaf({3});
  Tensor y;
  trace([&] { y = x * x; });
  CHECK(trace([&] { y.backward(); }).empty());
  CHECK_CLOSE(x.grad(), Values{6});

  y = sum(x);
  CHECK(trace([&] { y.backward(); }).empty());
}

TEST_CASE("the first operation to produce a NaN is named, with its layer and inputs") {
  Sequential model;
  model.append<Sequential>().append<Activation>("log(x)");
  model.append<Activation>("relu");
  const Tensor x = tensor({1, 2, 3, -4, -5, 6}, Shape{2, 3});
  CHECK(std::isnan(sum(model(x)).item()));
  {
    const DetectAnomaly detect_anomaly;
    CHECK(error_of([&] { model(x); }) ==
          "activation in 0.0 produced NaN in 2 of 6 elements, first at [1, 0] of [2, 3].\n"
          "Its input 0 runs from -5 to 6.");
    CHECK_ERROR("input 1 already held NaN", x + empty_like(x).fill_(NAN));
    std::thread([&] { CHECK(std::isnan(sum(model(x)).item())); }).join();
  }
  CHECK_NOTHROW(model(x));
}

TEST_CASE("an infinity is allowed, and is blamed for a NaN that follows") {
  const DetectAnomaly detect_anomaly;
  const Tensor huge = 2 * exp(tensor({100}));
  CHECK_ERROR("subtract produced NaN", huge + 1 - huge);
  CHECK_ERROR("The first infinity came from exp.", huge + 1 - huge);
}

TEST_CASE("a NaN in the backward pass is named, unless nothing wants that gradient") {
  const Tensor x = leaf({1, 100});
  Tensor y;
  {
    const DetectAnomaly detect_anomaly;
    y = sum(1 / (1 + exp(x)));
    CHECK_ERROR("backward of negate: the gradient that reached it already held NaN",
                (-x).backward(empty_like(x).fill_(NAN)));
    const auto half_broken = [](const Tensor& dy) { return Gradients{dy, dy * NAN}; };
    CHECK_NOTHROW(sum(record("mine", x.detach(), {x, x.detach()}, half_broken)).backward());
  }
  CHECK_ERROR("backward of exp: the gradient for its input 0 has NaN in 1 of 2", y.backward());
}

TEST_CASE("anomaly modes may end in any order") {
  auto outer = std::make_unique<DetectAnomaly>();
  auto inner = std::make_unique<DetectAnomaly>();
  outer.reset();
  CHECK_ERROR("sqrt produced NaN", sqrt(tensor({-1})));
  inner.reset();
  CHECK_FALSE(Observer::is_watching());
}

}  // namespace
}  // namespace wick::test
