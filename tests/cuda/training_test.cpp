#include <algorithm>
#include <cmath>
#include <functional>
#include <thread>
#include <vector>

#include <wick/core/autograd.hpp>
#include <wick/core/gpu.hpp>
#include <wick/core/kernels/backend.hpp>
#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/core/tensor_state.hpp>
#include <wick/models/training/trainer.hpp>
#include <wick/tests/cuda/small_training.hpp>
#include <wick/tests/support/errors.hpp>
#include <wick/tests/support/using_tf32.hpp>

// Tensors and whole training steps, on a real card or an emulated one.

namespace wick::test {
namespace {

const Device gpu = Device::cuda();

std::vector<double> values(const Tensor& x) { return x.to_vector<double>(); }

// ‖a − b‖, which is NaN if an element is.
double distance(const Tensor& a, const Tensor& b) {
  REQUIRE(a.shape() == b.shape());
  const std::vector<double> left = values(a);
  const std::vector<double> right = values(b);
  double squares = 0;
  for (size_t i = 0; i < left.size(); ++i) squares += (left[i] - right[i]) * (left[i] - right[i]);
  return std::sqrt(squares);
}

double relative_error(const Tensor& x, const Tensor& expected) {
  return distance(x, expected) / distance(expected, zeros_like(expected));
}

// Every weight, statistic and value in the optimizer.
void check_states(const Trainer& trainer, const Trainer& expected, double tolerance) {
  const NamedTensors state = trainer.state_dict();
  const NamedTensors expected_state = expected.state_dict();
  REQUIRE(state.size() == expected_state.size());
  for (size_t i = 0; i < state.size(); ++i) {
    CAPTURE(state[i].name);
    CHECK(relative_error(state[i].tensor, expected_state[i].tensor) <= tolerance);
  }
}

// SGD's velocity after one step is the gradient itself, so every gradient is compared too.
TEST_CASE("a ResNet's training steps, evaluation and precise statistics match the reference") {
  const ReferenceKernels reference;
  SmallTrainer expected = small_trainer("sgd", Device::cpu());
  SmallTrainer trainer = small_trainer("sgd", gpu);
  for (const int64_t steps : {1, 3}) {  // then a recorded step, a short batch and a replay
    const Training on_cpu = expected.train(steps);
    const Training on_gpu = trainer.train(steps);
    check_states(trainer, expected, 1e-3);
    CHECK(on_gpu.loss == doctest::Approx(on_cpu.loss));
    CHECK(on_gpu.accuracy == on_cpu.accuracy);
  }

  // The later scores replay what the first recorded, with weights that have changed since.
  const Dataset test = random_images(9, 8);
  for (const bool precise : {false, true}) {
    if (precise) {
      expected.finish();
      trainer.finish();
      check_states(trainer, expected, 1e-3);
    }
    const Evaluation on_cpu = expected.evaluate(test);
    const Evaluation on_gpu = trainer.evaluate(test);
    CHECK(on_gpu.loss == doctest::Approx(on_cpu.loss));
    CHECK(on_gpu.accuracy == on_cpu.accuracy);
    CHECK(on_gpu.predictions == on_cpu.predictions);
  }

  const NoGrad no_grad;
  expected.network().eval();
  trainer.network().eval();
  const Tensor images = Tensor::randn({3, 7, 9, 3});
  CHECK(relative_error(trainer.network()(images.to(gpu)), expected.network()(images)) < 1e-4);
}

TEST_CASE("replayed steps give the same bits as eager ones, and so does resuming") {
  const UsingTf32 tf32;
  // Three epochs, so that the steps of both batch sizes are run, recorded and replayed.
  SmallTrainer eager = small_trainer("adam", gpu, false);
  SmallTrainer replayed = small_trainer("adam", gpu);
  for (int step = 0; step < 7; ++step) {  // in turns, so that each could spoil the other's memory
    eager.advance(1);
    replayed.advance(1);
  }
  SmallTrainer resumed = small_trainer("adam", gpu);
  NamedTensors checkpoint = replayed.state_dict();
  for (NamedTensor& each : checkpoint) each.tensor = each.tensor.detach().to(Device::cpu());
  resumed.restore(checkpoint, replayed.step());

  CHECK(replayed.train(2).loss == eager.train(2).loss);
  resumed.advance(2);
  check_states(replayed, eager, 0);
  check_states(resumed, eager, 0);
}

TEST_CASE("a recorded step shares its memory with no other tensor") {
  const Tensor one = Tensor::ones({100}, DType::float32, gpu);
  Tensor count = zeros_like(one);
  const auto step = kernels::backend_for(gpu).replayable([&] { count.copy_(count + one); });
  step();
  step();
  std::vector<Tensor> others(20);
  for (Tensor& other : others) other = Tensor::full({100}, -1, DType::float32, gpu);
  step();
  CHECK(values(count) == std::vector<double>(100, 3));
  for (const Tensor& other : others) CHECK(values(other) == std::vector<double>(100, -1));
}

TEST_CASE("a large tensor that borrows a recorded step's memory keeps its values") {
  on_own_stream(gpu, [] {
    const Shape shape = {1 << 18};
    const Tensor one = Tensor::ones({}, DType::float32, gpu);
    Tensor total = zeros_like(one);
    const void* scratch = nullptr;
    const auto step = kernels::backend_for(gpu).replayable([&] {
      const Tensor ones = Tensor::ones(shape, DType::float32, gpu);
      scratch = view(ones).data;
      total.copy_(total + sum(ones));
    });
    step();
    step();
    const Tensor borrower = Tensor::full(shape, -1, DType::float32, gpu);
    CHECK(view(borrower).data == scratch);
    step();
    step();
    CHECK(total.item() == 4 << 18);
    CHECK(sum(borrower).item() == -(1 << 18));
  });
}

TEST_CASE("uploads that the card has not fetched yet keep their values") {
  std::vector<Tensor> uploaded(6);
  Tensor host = Tensor::empty({3 << 18});  // three of these overflow the outbox
  for (int i = 0; i < 6; ++i) uploaded[i] = host.fill_(i).to(gpu);
  for (int i = 0; i < 6; ++i) CHECK(distance(uploaded[i], host.fill_(i)) == 0);
}

TEST_CASE("a step that reads a value back cannot be recorded, and the card works on") {
  const Tensor one = Tensor::ones({}, DType::float32, gpu);
  const auto step = kernels::backend_for(gpu).replayable([&] { (one + one).item(); });
  step();
  CHECK_ERROR("cannot read a value back", step());
  CHECK((one + one).item() == 2);
}

TEST_CASE("tensors move between devices with their gradients, and do not mix") {
  Tensor x = Tensor::from({1, 2, 3});
  x.set_requires_grad();
  const Tensor moved = x.to(gpu);
  CHECK(moved.device() == gpu);
  sum(moved * moved).backward();
  CHECK(x.grad().device() == Device::cpu());
  CHECK(values(x.grad()) == std::vector<double>{2, 4, 6});
  CHECK_ERROR("cuda:0", x + moved);
  CHECK_ERROR("cpu", x + moved);
}

TEST_CASE("an index out of range is an error at the next read, and only then") {
  const Tensor table = Tensor::zeros({2, 3}, DType::float32, gpu);
  const Tensor indices = Tensor::from(std::vector<int64_t>{0, 7}).to(gpu);
  CHECK_ERROR("label 7 at index 1 is outside the classes 0 to 2",
              cross_entropy(table, indices).item());
  CHECK_ERROR("index 7 is outside a table of 2 rows", values(embedding(indices, table)));
  CHECK(values(table) == std::vector<double>(6, 0));
}

TEST_CASE("threads share a card, on its common stream or on their own") {
  const Tensor one = Tensor::ones({}, DType::float32, gpu);
  std::vector<double> results(6);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (double& result : results) {
    const auto count_to_twenty = [&] {
      Tensor count = zeros_like(one);
      const auto step = kernels::backend_for(gpu).replayable([&] { count.copy_(count + one); });
      for (int i = 0; i < 20; ++i) step();
      result = count.item();
    };
    threads.emplace_back([count_to_twenty, is_common = threads.size() < 3] {
      is_common ? count_to_twenty() : on_own_stream(gpu, count_to_twenty);
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(results == std::vector<double>(6, 20));
}

// A card is free not to use TF32. The emulated one always does, and emulated_test.cpp expects that.
TEST_CASE("TF32 costs a little precision while it is on, and none once it is off") {
  const Tensor images = Tensor::randn({2, 4, 4, 32});
  const Tensor filters = Tensor::randn({32, 32, 3, 3});
  const Tensor matrix = Tensor::randn({32, 32});
  for (const bool tf32 : {true, false}) {
    const UsingTf32 precision(tf32 ? Tf32::everywhere : Tf32::off);
    const double tolerance = tf32 ? 2e-3 : 2e-5;
    CHECK(relative_error(conv2d(images.to(gpu), filters.to(gpu)), conv2d(images, filters)) <
          tolerance);
    CHECK(relative_error(matmul(matrix.to(gpu), matrix.to(gpu)), matmul(matrix, matrix)) <
          tolerance);
  }
}

}  // namespace
}  // namespace wick::test
