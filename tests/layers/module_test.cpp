#include <tuple>
#include <utility>

#include <wick/tests/support/tensors.hpp>

using namespace wick;
using namespace wick::test;

namespace {

struct Small : Module {
  Tensor scale = register_parameter("scale", Tensor::ones({1}));
  Linear& hidden = add<Linear>("hidden", 2, 3);
  BatchNorm2d& norm = add<BatchNorm2d>("norm", 3);

  Small() { to(device); }
  Tensor forward(const Tensor& x) override { return scale * norm(hidden(x)); }
  using Module::register_buffer;
  using Module::register_parameter;
};

std::vector<std::string> names_of(const NamedTensors& tensors) {
  std::vector<std::string> names;
  for (const NamedTensor& each : tensors) names.push_back(each.name);
  return names;
}

// Reads tokens (T, N), and scores the two classes from its last hidden state.
struct Lstm : Module {
  static constexpr int64_t width = 6;
  Tensor table = register_parameter("table", Tensor::randn({2, 3}));
  Linear& gates = add<Linear>("gates", 3 + width, 4 * width);
  Linear& output = add<Linear>("output", width, 2);

  std::pair<Tensor, Tensor> cell(const Tensor& x, const Tensor& h, const Tensor& c) {
    const Tensor all = gates(cat({x, h}, 1));
    const auto gate = [&](int64_t i) { return slice(all, 1, i * width, (i + 1) * width); };
    const Tensor next = sigmoid(gate(1)) * c + sigmoid(gate(0)) * tanh(gate(2));
    return {sigmoid(gate(3)) * tanh(next), next};
  }

  Tensor forward(const Tensor& tokens) override {
    Tensor h = Tensor::zeros({tokens.size(1), width}, table.dtype(), table.device());
    Tensor c = h;
    for (int64_t t = 0; t < tokens.size(0); ++t) {
      std::tie(h, c) = cell(embedding(reshape(slice(tokens, 0, t, t + 1), {-1}), table), h, c);
    }
    return output(h);
  }
};

}  // namespace

TEST_CASE("a module names its tensors as PyTorch does") {
  const Small net;
  CHECK(names_of(net.state_dict()) ==
        std::vector<std::string>{"scale", "hidden.weight", "hidden.bias", "norm.weight",
                                 "norm.bias", "norm.running_mean", "norm.running_var",
                                 "norm.num_batches_tracked"});
  CHECK(net.parameters().size() == 5);
  for (const Tensor& parameter : net.parameters()) CHECK(parameter.requires_grad());
}

TEST_CASE("names are unique, and a shared parameter is listed once") {
  Small net;
  CHECK_ERROR("'norm'", net.register_parameter("norm", tensor({1})));
  CHECK_ERROR("'a.b'", net.register_buffer("a.b", tensor({1})));
  net.register_parameter("tied", net.hidden.weight);
  CHECK(net.parameters().size() == 5);
  CHECK(net.state_dict().size() == 9);
}

TEST_CASE("mode, dtype and zero_grad reach the modules inside") {
  Small net;
  net.eval();
  CHECK_FALSE(net.norm.is_training());
  net.train();
  CHECK(net.norm.is_training());

  net.to(DType::float64);
  CHECK(net.norm.running_var.dtype() == DType::float64);
  CHECK(net.norm.num_batches_tracked.dtype() == DType::int64);
  sum(net(randn({4, 2}, DType::float64))).backward();
  CHECK(net.hidden.weight.grad().dtype() == DType::float64);
  net.zero_grad();
  CHECK_FALSE(net.hidden.weight.grad().defined());
}

TEST_CASE("load_state_dict copies all the tensors or none") {
  Small source;
  Small target;
  const Tensor x = randn({4, 2});
  source(x);
  const Tensor before = target.hidden.weight.detach().clone();

  NamedTensors wrong = source.state_dict();
  wrong[0].name = "stranger";
  wrong[3].tensor = randn({4});
  for (const char* part : {"missing: scale", "unexpected: stranger", "norm.weight ([4]"}) {
    CHECK_ERROR(part, target.load_state_dict(wrong));
  }
  CHECK_CLOSE(target.hidden.weight, before, 0);

  target.load_state_dict(source.state_dict());
  source.eval();
  target.eval();
  CHECK_CLOSE(target(x), source(x), 0);
  source.hidden.weight.detach().fill_(0);
  CHECK(sum(abs(target.hidden.weight)).item() > 0);
}

TEST_CASE("gradcheck leaves a module as it was") {
  Small net;
  CHECK(gradcheck(net, randn({4, 2})).checked == 8 + 1 + 6 + 3 + 3 + 3);
  CHECK(net.hidden.weight.dtype() == DType::float32);
  CHECK_FALSE(net.hidden.weight.grad().defined());
  CHECK_CLOSE(net.norm.running_mean, {0, 0, 0});
  CHECK(net.norm.num_batches_tracked.item() == 0);
}

TEST_CASE("gradcheck names a module's faulty parameter") {
  struct Forgetful : Small {
    Tensor forward(const Tensor& x) override { return linear(x, hidden.weight.detach()); }
  } net;
  CHECK(gradcheck(net, randn({4, 2})).message.starts_with("hidden.weight, index [0, 0]"));
}

TEST_CASE("an LSTM written from the public headers learns the parity of three bits") {
  manual_seed(0);
  Lstm net;
  net.to(device);
  const Tensor bits = indices(
      {0, 1, 0, 1, 0, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1}, Shape{3, 8});
  const Tensor parity = indices({0, 1, 1, 0, 1, 0, 0, 1});
  CHECK_GRADIENTS(net, bits, {.max_elements = 20});

  Adam optimizer(net.parameters(), {.lr = 0.05});
  for (int step = 0; step < 100; ++step) {
    optimizer.zero_grad();
    cross_entropy(net(bits), parity).backward();
    optimizer.step();
  }
  CHECK(cross_entropy(net(bits), parity).item() < 0.05);
}
