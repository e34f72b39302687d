#include <array>
#include <functional>

#include <wick/apps/export/export.hpp>
#include <wick/tests/apps/program.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/wick.hpp>

// What export refuses, and TensorBoard's file. tests/export/check.py runs what export writes.

namespace wick::test {
namespace {

struct WithForward : Module {
  explicit WithForward(std::function<Tensor(const Tensor&)> f) : function(std::move(f)) {}
  Tensor forward(const Tensor& x) override { return function(x); }

  std::function<Tensor(const Tensor&)> function;
  Tensor count = register_buffer("count", Tensor::zeros({}));
};

Tensor own_operation(const Tensor& x) {
  const Tensor y = Tensor::from(x.to_vector<float>(), x.shape());
  return record("my_copy", y, {x}, [](const Tensor& dy) { return Gradients{dy}; });
}

TEST_CASE("export names what it cannot follow, and writes nothing") {
  using X = const Tensor&;
  WithForward* self = nullptr;
  const std::pair<std::function<Tensor(X)>, const char*> cases[] = {
      {own_operation, "the operation my_copy in 0 cannot"},
      {[](X x) { return x / max(x); }, "the operation max"},
      {[](X x) { return x * sum(x).item(); }, "reads a tensor's elements in 0"},
      {[](X x) { return x + randn_like(x); }, "is random"},
      {[](X x) { return x / x.size(0); }, "depends on the batch size"},
      {[](X x) { return slice(x, 0, 0, x.size(0)); }, "slice with arguments that depend"},
      {[](X x) { return slice(x, 0, 1, 100); }, "no multiple of the batch size"},
      {[](X x) { return x.size(0) == 2 ? x : -x; }, "takes other steps"},
      {[](X x) { return dropout(x); }, "dropout that trains in evaluation mode"},
      {[](X x) { return (x + 1).fill_(2); }, "changed by fill_"},
      {[&](X x) { return x + (self->count += 1); }, "changes 0.count"}};
  const Scratch scratch;
  for (const auto& [function, message] : cases) {
    Sequential network;
    self = &network.append<WithForward>(function);
    const std::string error =
        error_of([&] { apps::export_model(scratch / "a.onnx", network, {.input_shape = {4}}); });
    CHECK_MESSAGE(contains(error, message), error);
    CHECK(self->is_training());
    CHECK_FALSE(self->has_hooks());
  }
  CHECK_FALSE(fs::exists(scratch / "a.onnx"));

  WithForward aside([](X x) { return max(x).defined() ? relu(x) : x; });
  apps::export_model(scratch / "a.py", aside, {.input_shape = {4}});
  CHECK(contains(contents_of(scratch / "a.py"), "return torch.relu(x)\n"));
}

TEST_CASE("wick export writes a class for each kind of block, and weights that PyTorch can load") {
  const Workplace place;
  place.run("train --data shades --model resnet20 --epochs 1 --out r");
  CHECK(place.json("export --weights r/model.safetensors --out a.py")["weights"] ==
        "r/model.safetensors");
  CHECK(contains(place.read("a.py"), "nn.Sequential(\n            Block(),\n            Block(),"));
  CHECK(contains(place.read("a.py"), "nn.Conv2d(16, 32, 3, stride=2, padding=1, bias=False)"));
  place.check_refused("export --weights r/model.safetensors --out a.pt", "must end in .py");

  NamedTensors wrapped = load_safetensors(place / "r/model.safetensors").tensors;
  for (NamedTensor& each : wrapped) each.name.insert(0, "module.");
  save_safetensors(place / "theirs", wrapped);
  const std::string theirs =
      "export --weights theirs --model resnet20 --activation relu --out b.py";
  place.check_refused(theirs, "Give --mean and --std");
  CHECK(place.json(theirs + " --mean 0.5 --std 0.25")["weights"] == "b.py.safetensors");
  const WeightFile renamed = load_safetensors(place / "b.py.safetensors");
  CHECK(std::ranges::count(renamed.tensors, "fc.bias", &NamedTensor::name) == 1);
  CHECK(renamed.metadata.at("std") == "[0.25]");
}

TEST_CASE("a command replaces its own output, and no file that somebody wrote or changed") {
  const Workplace place;
  place.run("train" + tiny + "--epochs 1 --out r");
  NamedTensors wrapped = load_safetensors(place / "r/model.safetensors").tensors;
  for (NamedTensor& each : wrapped) each.name.insert(0, "module.");
  save_safetensors(place / "theirs", wrapped);
  const std::string theirs = "export --weights theirs --model resnet8 --activation relu --std 1 ";
  const std::array<std::string, 3> cases[] = {
      {"a.py", "export --weights r --out a.py", " --image-size 8"},
      {"a.onnx", "export --weights r --out a.onnx", " --image-size 8"},
      {"b.py.safetensors", theirs + "--mean 0 --out b.py", " --image-size 8"},
      {"a.dot", "graph --model resnet8 --out a.dot", " --fused"}};
  for (const auto& [file, command, otherwise] : cases) {
    place.write(file, "mine");
    const std::string before = place.list("");
    place.check_refused(command, file + " exists");
    CHECK(place.read(file) == "mine");
    CHECK(place.list("") == before);

    fs::remove(place / file);
    place.run(command);
    place.run(command + otherwise);
    const std::string edited = place.read(file) + "# mine";
    place.write(file, edited);
    place.check_refused(command, file + " exists");
    CHECK(place.read(file) == edited);
  }
}

// The step of each record after the first, which is the byte after its length and its time.
std::vector<int> event_steps(const std::string& bytes) {
  std::vector<int> steps;
  size_t at = 0;
  for (; at < bytes.size(); at += 16 + static_cast<unsigned char>(bytes[at])) {
    if (at > 0) steps.push_back(bytes.at(at + 22));
  }
  CHECK(at == bytes.size());
  return steps;
}

TEST_CASE("TensorBoard's file has each epoch once, and names no run") {
  const Workplace place;
  const std::string train = "train" + tiny + "--no-precise-norm --epochs ";
  const std::string folder = place.json(train + "2")["out"];
  const std::string file = folder + "/events.out.tfevents.wick";
  CHECK_FALSE(fs::exists(place / file));
  place.run(train + "2 --tensorboard");
  const std::string first = place.read(file);
  CHECK(event_steps(first) == std::vector{1, 2});

  place.run(train + "3");
  CHECK(place.read(file).starts_with(first));
  place.write(file, place.read(file) + "half a record");
  place.run(train + "4 --tensorboard");
  CHECK(event_steps(place.read(file)) == std::vector{1, 2, 3, 4});

  const std::string study = "study" + tiny + "--epochs 1 --timing-rounds 0 --out s --activations ";
  place.run(study + "relu");
  place.run(study + "relu silu --tensorboard");
  int files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(place / "s")) {
    if (entry.path().extension() != ".wick") continue;
    CHECK(event_steps(contents_of(entry.path().string())) == std::vector{1, 1});  // and precisely
    ++files;
  }
  CHECK(files == 2);
}

}  // namespace
}  // namespace wick::test
