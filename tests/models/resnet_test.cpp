#include <memory>
#include <thread>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

namespace {

int64_t count(const std::vector<Tensor>& tensors) {
  int64_t total = 0;
  for (const Tensor& x : tensors) total += x.numel();
  return total;
}

std::unique_ptr<ResNet> resnet8(const char* activation = "silu") {
  manual_seed(0);
  auto net = std::make_unique<ResNet>(ResNetOptions{.depth = 8}, Formula(activation));
  net->to(device);
  return net;
}

Values all_values(const Module& module) {
  Values all;
  for (const NamedTensor& each : module.state_dict()) {
    const Values values = values_of(each.tensor);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

}  // namespace

std::vector<Tensor> activation_parameters(const Module& network) {
  std::vector<Tensor> found;
  for (const auto& [name, tensor] : network.named_parameters()) {
    if (name.find("act") != std::string::npos) found.push_back(tensor);
  }
  return found;
}

TEST_CASE("the ResNets have the published numbers of parameters") {
  const auto parameters = [](const char* name) {
    return count(ResNet(ResNetOptions::parse(name)).parameters());
  };
  CHECK(parameters("resnet20") == 269'722);
  CHECK(parameters("resnet32") == 464'154);
  CHECK(parameters("resnet44") == 658'586);
  CHECK(parameters("resnet56") == 853'018);
  CHECK(parameters("plain20") == 269'722);
}

TEST_CASE("ResNet-20 has 19 separate activation sites, with 688 channels in all") {
  const ResNet shared({}, Formula("lsilu"));
  CHECK(activation_parameters(shared).size() == 19);
  CHECK(count(shared.parameters()) == 269'722 + 19);
  named(shared.state_dict(), "layer1.0.act1.beta").detach().fill_(0);
  CHECK(sum(cat(activation_parameters(shared))).item() == 18);

  CHECK(count(activation_parameters(ResNet({}, Formula("a*x where a=1 per channel")))) == 688);
}

TEST_CASE("model names parse and print") {
  for (const char* name : {"resnet8", "plain56", "resnet20x4", "resnet1202"}) {
    CHECK(ResNetOptions::parse(name).name() == name);
  }
  CHECK(ResNetOptions::parse("ResNet-20").name() == "resnet20");
  CHECK_ERROR("14 and 20", ResNetOptions::parse("resnet18"));
  CHECK_ERROR("8 and 14", ResNetOptions::parse("resnet2"));
  CHECK_ERROR("20 and 26", ResNet({.depth = 21}));
  CHECK_ERROR("width", ResNetOptions::parse("resnet20x0"));
  for (const char* name : {"", "vgg16", "resnet", "resnet20x", "resnet99999999999999999999"}) {
    CHECK_ERROR("is not a model", ResNetOptions::parse(name));
  }
}

TEST_CASE("weights start with the recipe's spread") {
  manual_seed(0);
  const NamedTensors state = ResNet().state_dict();
  const auto deviation_over = [&](const char* name, double expected) {
    return std::sqrt(mean(pow(named(state, name), 2)).item()) / expected;
  };
  const auto one = doctest::Approx(1).epsilon(0.04);
  CHECK(deviation_over("conv1.weight", std::sqrt(1.0 / 27 / 3)) == one);
  CHECK(deviation_over("layer2.0.conv1.weight", std::sqrt(2.0 / (32 * 9))) == one);
  CHECK(deviation_over("fc.weight", std::sqrt(2.0 / 64)) == one);
  CHECK(deviation_over("fc.bias", 1) == 0);
}

TEST_CASE("a ResNet takes any image size, channels, width and classes") {
  ResNet net({.depth = 8, .width = 2, .in_channels = 1, .classes = 3});
  net.to(device);
  for (const Shape& shape : {Shape{2, 7, 5, 1}, Shape{2, 1, 1, 1}, Shape{1, 2, 9, 1}}) {
    const Tensor logits = net(randn(shape));
    CHECK_SHAPE(logits, {shape[0], 3});
    sum(logits).backward();
  }
  CHECK_ERROR("C = 1", net(randn({2, 8, 8, 3})));
}

TEST_CASE("a plain network has no path around its blocks") {
  for (const bool shortcuts : {true, false}) {
    ResNet net({.depth = 8, .shortcuts = shortcuts});
    net.to(device);
    named(net.state_dict(), "layer2.0.conv2.weight").detach().fill_(0);
    const Tensor x = randn({2, 4, 4, 3}).set_requires_grad();
    cross_entropy(net(x), indices({0, 1})).backward();
    CHECK((sum(abs(x.grad())).item() > 0) == shortcuts);
  }
}

TEST_CASE("any module can be the activation, and computes the same as the fused formula") {
  struct Swish : Module {
    Tensor beta = register_parameter("beta", Tensor::ones({1}));
    Tensor forward(const Tensor& x) override { return x * sigmoid(beta * x); }
  };
  const auto fused = resnet8("lsilu");
  ResNet unfused({.depth = 8}, [](int64_t) { return std::make_unique<Swish>(); });
  unfused.to(device);
  unfused.load_state_dict(fused->state_dict());
  CHECK(activation_parameters(unfused).size() == 7);

  const Tensor x = randn({3, 6, 5, 3});
  for (ResNet* net : {fused.get(), &unfused})
    cross_entropy((*net)(x), indices({1, 2, 3})).backward();
  for (const NamedTensor& each : fused->named_parameters()) {
    CAPTURE(each.name);
    CHECK_CLOSE(each.tensor.grad(), named(unfused.state_dict(), each.name).grad(), 1e-4);
  }
}

TEST_CASE("evaluation builds no graph and leaves the running statistics alone") {
  const auto net = resnet8();
  const Tensor x = randn({3, 6, 6, 3});
  (*net)(x);
  net->eval();
  const Values before = all_values(*net);
  const Tensor with_graph = (*net)(x);

  const NoGrad no_grad;
  const Tensor logits = (*net)(x);
  CHECK_FALSE(logits.requires_grad());
  CHECK_CLOSE(logits, with_graph);
  CHECK_CLOSE((*net)(slice(x, 0, 1, 2)), slice(logits, 0, 1, 2));
  CHECK(all_values(*net) == before);
}

TEST_CASE("two threads evaluate one model while a third trains another, as each would alone") {
  const auto shared = resnet8();
  shared->eval();
  const Tensor x = randn({2, 6, 6, 3});
  const auto evaluate = [&] {
    const NoGrad no_grad;
    std::vector<Tensor> logits(6);
    for (Tensor& each : logits) each = (*shared)(x);
    return values_of(cat(logits));
  };
  const auto train = [&] {
    const auto net = resnet8("prelu");
    Adam adam(net->parameters());
    for (int step = 0; step < 2; ++step) {
      adam.zero_grad();
      cross_entropy((*net)(x), indices({0, 1})).backward();
      adam.step();
    }
    return all_values(*net);
  };

  std::vector<Values> together(3);
  std::thread first([&] { together[0] = evaluate(); });
  std::thread second([&] { together[1] = evaluate(); });
  together[2] = train();
  first.join();
  second.join();
  CHECK(together == std::vector{evaluate(), evaluate(), train()});
}
