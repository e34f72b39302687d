#include <filesystem>
#include <fstream>
#include <vector>

#include <unistd.h>

#include <wick/layers/safetensors.hpp>
#include <wick/tests/support/tensors.hpp>

// What would give a wrong result in silence is an error.

using namespace wick;
using namespace wick::test;

namespace {

// The tensors as they come out of a file that PyTorch wrote.
NamedTensors from_pytorch(const NamedTensors& tensors) {
  const auto path = std::filesystem::temp_directory_path() /
                    ("wick-foreign-" + std::to_string(getpid()) + ".safetensors");
  std::ofstream(path, std::ios::binary) << encode_safetensors(tensors, {});
  const WeightFile file = load_safetensors(path);
  std::filesystem::remove(path);
  return file.tensors;
}

template <class Hook>
constexpr bool is_hook =
    requires(Module& module, Hook hook) { module.register_forward_hook(hook); };

}  // namespace

TEST_CASE("copy_ does not cut a graph in silence") {
  const Tensor w = tensor({1}).set_requires_grad();
  Tensor out = tensor({0});
  CHECK_ERROR("detach()", out.copy_(w * 2));
  CHECK_ERROR("detach()", empty_like(w).copy_(w));
  CHECK(out.item() == 0);
  CHECK(out.copy_((w * 2).detach()).item() == 2);
  const NoGrad no_grad;
  CHECK(out.copy_(w).item() == 1);
}

TEST_CASE("changing a copy that would be a view in PyTorch is an error") {
  const Tensor x = tensor({1, 2, 3, 4}, Shape{2, 2});
  const Tensor w = tensor({1}).set_requires_grad();
  for (Tensor part :
       {slice(x, 0, 0, 1), transpose(x), permute(x, {1, 0}), chunk(x, 2, 0)[1],
        broadcast_to(x, {3, 2, 2}), reshape(slice(slice(x, 0, 0, 1), 1, 0, 1), {1})}) {
    CHECK_ERROR("clone()", part.fill_(0));
    CHECK_ERROR("clone()", part.copy_(zeros_like(part)));
    CHECK_ERROR("clone()", part += 1);
    CHECK_ERROR("clone()", init::constant_(part, 1));
    CHECK(sum(part.clone().fill_(0)).item() == 0);
  }
  Tensor row = slice(x, 0, 0, 1);
  CHECK_ERROR("clone()", row *= w);
  CHECK_CLOSE(x, {1, 2, 3, 4});

  reshape(x, {4}).fill_(5);
  CHECK_CLOSE(x, {5, 5, 5, 5});
  Tensor of_nothing = transpose(x * 2);
  CHECK(sum(of_nothing += 1).item() == 44);
}

TEST_CASE("a parameter, a leaf and a gradient may be changed, wherever they came from") {
  const Tensor x = tensor({1, 2, 3, 4}, Shape{2, 2});
  Linear fc(2, 2);
  fc.weight = transpose(x);
  Tensor leaf = transpose(x).set_requires_grad();
  transpose(leaf).backward(x);
  const NoGrad no_grad;
  CHECK(sum(fc.weight.fill_(1)).item() == 4);
  CHECK(sum(leaf.fill_(1)).item() == 4);
  CHECK(sum(leaf.grad().fill_(1)).item() == 4);
}

TEST_CASE("a layer that was never registered is noticed, however it is called") {
  struct Net : Module {
    Linear& out = add<Linear>("out", 1, 1);
    Linear forgotten{1, 1};
    Tensor encode(const Tensor& x) { return out(forgotten.forward(x)); }
  };
  Linear older(1, 1);
  Net net;
  Linear trained(1, 1);
  Linear loaded(1, 1);
  loaded.load_state_dict(older.state_dict());
  const SGD first({net.out.weight});
  const SGD second(trained.parameters());
  const Tensor x = Tensor::ones({1});

  CHECK_ERROR("add<Linear>", net.encode(x).backward());
  CHECK_FALSE(net.out.weight.grad().defined());
  CHECK_NOTHROW(trained(loaded(net.out(older(x)))).backward());
  net.forgotten.eval();
  CHECK_NOTHROW(net.encode(x).backward());
}

TEST_CASE("networks that are meant to be apart are not taken for forgotten layers") {
  Linear generator(1, 1);
  Linear teacher(1, 1);
  for (Tensor parameter : teacher.parameters()) parameter.set_requires_grad(false);
  Linear critic(1, 1);
  const SGD first(generator.parameters());
  const SGD second(critic.parameters());
  const Tensor x = Tensor::ones({1});

  CHECK_NOTHROW(critic(generator(x)).backward());
  CHECK_NOTHROW(teacher(generator(x)).backward());
  for (int step = 0; step < 2; ++step) {
    Linear projection(1, 1);
    CHECK_NOTHROW(projection(generator(x)).backward());
    CHECK(projection.weight.grad().defined());
  }
}

TEST_CASE("an optimizer notices that its parameter was replaced") {
  Linear fc(1, 1);
  Linear tied(1, 1);
  tied.weight = fc.weight;
  SGD optimizer(fc.parameters());
  tied.weight = Tensor::ones({1, 1});
  CHECK_NOTHROW(optimizer.step());
  fc.weight = Tensor::ones({1, 1});
  CHECK_ERROR("Make the optimizer afterwards", optimizer.step());
}

TEST_CASE("a hook that would replace the output does not compile") {
  const auto watches = [](const Tensor&, const Tensor&) {};
  const auto replaces = [](const Tensor&, const Tensor& output) { return output * 2; };
  CHECK(is_hook<decltype(watches)>);
  CHECK_FALSE(is_hook<decltype(replaces)>);
}

TEST_CASE("PyTorch's weights after a Flatten need its order") {
  const Tensor weight = Tensor::from({1, 10, 100, 1000}, Shape{1, 4});
  const auto output = [](const NamedTensors& state, Shape image, auto... order) {
    Sequential net;
    net.append<Flatten>(order...);
    net.append<Linear>(4, 1, false);
    net.load_state_dict(state);
    net.to(device);
    return net(tensor({1, 2, 3, 4}, image)).item();
  };
  const NamedTensors foreign = from_pytorch({{"1.weight", weight}});
  CHECK_ERROR("Flatten::Order::chw", output(foreign, {1, 1, 2, 2}));
  CHECK(output(foreign, {1, 1, 2, 2}, Flatten::Order::chw) == 4231);
  CHECK(output(foreign, {1, 1, 2, 2}, Flatten::Order::hwc) == 4321);
  CHECK(output({{"1.weight", weight}}, {1, 1, 2, 2}) == 4321);
  // The two orders are the same for one channel, and for one pixel.
  CHECK(output(foreign, {1, 2, 2, 1}) == 4321);
  CHECK(output(foreign, {1, 1, 1, 4}) == 4321);

  struct Net : Module {
    Linear& fc = add<Linear>("fc", 4, 1, false);
    Tensor forward(const Tensor& x) override { return fc(reshape(x, {1, -1})); }
  } net;
  net.fc.weight = foreign[0].tensor;
  const Tensor image = Tensor::from({1, 2, 3, 4}, Shape{1, 1, 2, 2});
  CHECK_ERROR("fc.weight", net(image));
  CHECK(net(permute(image, {0, 3, 1, 2})).item() == 4231);
}

TEST_CASE("Dropout follows manual_seed") {
  Dropout first(0.5);
  Dropout second(0.5);
  first.to(device);
  second.to(device);
  const auto mask = [](Dropout& layer) { return values_of(layer(tensor(Values(200, 1)))); };
  manual_seed(1);
  const std::vector<Values> masks = {mask(first), mask(second), mask(first)};
  CHECK(masks[0] != masks[1]);
  CHECK(masks[0] != masks[2]);
  manual_seed(1);
  CHECK(std::vector{mask(first), mask(second), mask(first)} == masks);
  manual_seed(2);
  first.set_step(0);
  CHECK(mask(first) != masks[0]);
  manual_seed(1);
  CHECK(mask(second) == masks[0]);
}

TEST_CASE("an argument outside a layer's or a tensor's domain is named") {
  CHECK_ERROR("stride 0", Conv2d(1, 1, 3, {.stride = 0}));
  CHECK_ERROR("padding -1", Conv2d(1, 1, 3, {.padding = -1}));
  CHECK_ERROR("Flatten: a scalar", Flatten()(Tensor::ones({})));
  CHECK_SHAPE(Flatten()(Tensor::ones({0, 2, 3})), {0, 6});
  CHECK_ERROR("uint8 cannot hold 256", Tensor::full({1}, 256, DType::uint8));
  CHECK_ERROR("uint8 cannot hold -1", Tensor::from({-1}, {}, DType::uint8));
  CHECK_ERROR("int64 cannot hold nan", Tensor::full({1}, NAN, DType::int64));
  const Tensor large = Tensor::from(std::vector{int64_t{1} << 53, int64_t{1}});
  CHECK(argmax(large).item() == 0);
  CHECK_ERROR("lose digits", argmax(large + 1));
  CHECK_ERROR("lose digits", sum(large));
  CHECK_CLOSE(clamp(indices({-2, 3}), 0, INFINITY), {0, 3});
}
