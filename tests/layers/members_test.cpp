#include <algorithm>

#include <wick/core/kernels/backend.hpp>
#include <wick/tests/support/tensors.hpp>

// What a module's own members may do: be assigned, tied, forgotten and watched.

using namespace wick;
using namespace wick::test;

TEST_CASE("assigning to a layer's weight replaces the parameter") {
  Linear fc(2, 1, false);
  Tensor copy = fc.weight;
  copy = tensor({9});
  CHECK_SHAPE(fc.parameters()[0], {1, 2});

  fc.weight = tensor({3, 4}, Shape{1, 2});
  fc.bias = tensor({5});
  CHECK_CLOSE(named(fc.state_dict(), "weight"), {3, 4});
  sum(fc(tensor({1, 2}))).backward();
  CHECK_CLOSE(fc.parameters()[0].grad(), {1, 2});
  CHECK_CLOSE(fc.parameters()[1].grad(), Values{1});
  CHECK_ERROR("weight.copy_(value)", fc.weight = fc.weight * 2);
  fc.bias = Tensor();
  CHECK(fc.state_dict().size() == 1);
}

TEST_CASE("tied weights are one parameter") {
  struct Tied : Module {
    Embedding& tokens = add<Embedding>("tokens", 5, 3);
    Linear& head = add<Linear>("head", 3, 5, false);
    Tied() { head.weight = tokens.weight; }
    Tensor forward(const Tensor& x) override { return head(tokens(x)); }
  } net;
  net.to(device);
  CHECK(net.parameters().size() == 1);
  CHECK_CLOSE(named(net.state_dict(), "head.weight"), net.tokens.weight, 0);
  CHECK_GRADIENTS(net, indices({4, 0}));

  net.tokens.weight.set_requires_grad(false);
  net.head.weight = net.tokens.weight;
  CHECK_FALSE(net.head.weight.requires_grad());
}

TEST_CASE("a buffer that is assigned to is saved with its new value") {
  struct Average : Module {
    Tensor m = register_buffer("m", tensor({0}));
    Tensor forward(const Tensor& x) override {
      m = 0.9 * m + 0.1 * x.detach();
      return x * 2;
    }
  } net;
  net(tensor({10}));
  net(tensor({10}));
  CHECK_GRADIENTS(net, tensor({7}));
  summary(net, tensor({7}));
  CHECK_CLOSE(named(net.state_dict(), "m"), Values{1.9});
  CHECK(net.m.dtype() == DType::float32);
  net.load_state_dict({{"m", tensor({4})}});
  CHECK(net.m.item() == 4);

  if (device.is_cpu()) return;
  const auto replayed = kernels::backend_for(device).replayable([&] { net(ones_like(net.m)); });
  replayed();
  CHECK_ERROR("m.copy_(value)", replayed());
}

TEST_CASE("a member layer that was never registered is an error") {
  struct Forgetful : Module {
    Activation harmless{"relu"};
    Dropout dropout;
    Linear fc{1, 1};
    Module* called = &harmless;
    Tensor forward(const Tensor& x) override { return (*called)(x); }
  };
  Linear teacher(1, 1);
  Forgetful net;
  const Tensor x = Tensor::ones({1});
  CHECK(net(x).item() == 1);
  net.called = &teacher;
  CHECK_CLOSE(net(x), teacher(x));
  for (Module* forgotten : std::vector<Module*>{&net.fc, &net.dropout}) {
    net.called = forgotten;
    CHECK_ERROR("add<Linear>", net(x));
  }
}

TEST_CASE("a hook sees a layer that would be fused, which is enough for Grad-CAM") {
  ResNet net({.depth = 8}, Formula("relu"));
  net.to(device);
  net.eval();
  const Tensor image = randn({1, 8, 8, 3});
  const int64_t label = 3;
  const Tensor fused = slice(net(image), 1, label, label + 1);

  const auto modules = net.named_modules();
  Module& layer = *std::ranges::find(modules, "layer3.0.act2", &NamedModule::name)->module;
  Tensor before;
  Tensor features;
  const HookHandle hook =
      layer.register_forward_hook([&](const Tensor& input, const Tensor& output) {
        before = input;
        features = output;
        output.retain_grad();
      });

  slice(net(image), 1, label, label + 1).backward();
  const Tensor map = sum(features * mean(features.grad(), {1, 2}, true), -1);

  CHECK_CLOSE(features, relu(before));
  CHECK_SHAPE(map, {1, 2, 2});
  CHECK_CLOSE(sum(map), values_of(fused),
              1e-4);  // since the classifier is linear, without a bias yet

  hook.remove();
  features = Tensor();
  net(image);
  CHECK_FALSE(features.defined());
  CHECK_FALSE(layer.has_hooks());
}

TEST_CASE("options in braces reach a layer") {
  struct Padded : Module {
    const Conv2dOptions strided = {.stride = 2};
    Conv2d& first = add<Conv2d>("first", 3, 4, 3, {.padding = 1});
    Conv2d& second = add<Conv2d>("second", int64_t{3}, int64_t{4}, int64_t{3}, strided);
  } net;
  CHECK(net.first.options().padding == 1);
  CHECK(net.second.options().stride == 2);
  Sequential layers;
  CHECK_FALSE(layers.append<Conv2d>(3, 4, 3, {.bias = false}).bias.defined());
}

TEST_CASE("Dropout's masks depend on the seed, the step and the call") {
  const Tensor x = tensor(Values(200, 1));
  const auto masks_from = [&](int64_t first_step, uint64_t seed) {
    manual_seed(seed);
    Dropout layer(0.5);
    layer.to(device);
    CHECK(layer.state_dict().empty());
    std::vector<Values> masks;
    for (int64_t step = first_step; step < 2; ++step) {
      layer.set_step(step);
      for (int call = 0; call < 2; ++call) masks.push_back(values_of(layer(x)));
    }
    layer.eval();
    CHECK_CLOSE(layer(x), x, 0);
    return masks;
  };
  const auto masks = masks_from(0, 1);
  CHECK(masks_from(1, 1) == std::vector(masks.begin() + 2, masks.end()));
  CHECK(masks_from(0, 2)[0] != masks[0]);
  for (const Values& mask : masks) CHECK(std::ranges::count(masks, mask) == 1);
  CHECK_ERROR("Dropout", Dropout(-0.1));
}

TEST_CASE("the initialisers have PyTorch's deviations") {
  manual_seed(0);
  const Tensor w = randn({40, 10, 3, 3}).set_requires_grad();
  const auto check_variance = [&](double expected) {
    CHECK(mean(w * w).item() / expected == doctest::Approx(1).epsilon(0.04));
  };
  init::kaiming_normal_(w);
  check_variance(2.0 / 90);
  init::kaiming_uniform_(w, init::Mode::fan_out);
  check_variance(2.0 / 360);
  CHECK(max(abs(w)).item() <= std::sqrt(6.0 / 360));
  init::xavier_normal_(w, 2);
  check_variance(8.0 / 450);
  init::xavier_uniform_(w);
  check_variance(2.0 / 450);
  init::normal_(w, 3, 4);
  check_variance(25);
  init::constant_(w, 2);
  check_variance(4);
  CHECK_ERROR("xavier_normal_", init::xavier_normal_(randn({3})));
}
