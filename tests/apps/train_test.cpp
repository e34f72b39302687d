#include <algorithm>

#include <wick/apps/experiment/records/folder.hpp>
#include <wick/apps/experiment/records/run_record.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/layers/weights.hpp>
#include <wick/models/model_file.hpp>
#include <wick/tests/apps/program.hpp>

namespace wick::test {
namespace {

const std::string train = "train" + tiny;
const std::string run_files =
    "checkpoint.safetensors diagnostics.csv metrics.csv model.safetensors outcomes.bin run.json";

apps::RunRecord run_in(const Workplace& place, const std::string& folder) {
  return apps::read_run(place / folder).value();
}

void check_same_run(const Workplace& place, const std::string& one, const std::string& other) {
  CHECK(place.same(one + "/model.safetensors", other + "/model.safetensors"));
  CHECK(place.same(one + "/checkpoint.safetensors", other + "/checkpoint.safetensors"));
  const auto losses = [&](const std::string& folder) {
    std::vector<double> all;
    for (const apps::EpochRecord& row : run_in(place, folder).metrics) {
      all.insert(all.end(), {row.train_loss, row.test_loss});
    }
    return all;
  };
  CHECK(losses(one) == losses(other));
}

std::vector<double> values_of(const NamedTensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  REQUIRE_MESSAGE(found != tensors.end(), name);
  return found->tensor.to_vector<double>();
}

std::vector<double> saved(const Workplace& place, const std::string& run, const std::string& name) {
  return values_of(load_safetensors(place / run + "/model.safetensors").tensors, name);
}

TEST_CASE("a run on the CPU records --tf32, and keeps it until it is told otherwise") {
  const Workplace place;
  const auto precisions = [&](const std::string& flags) {
    place.run("train --device cpu --out r" + tiny + flags);
    const apps::Json record = apps::Json::parse(place.read("r/run.json"));
    std::string list;
    for (const apps::Json& each : record.at("hardware"))
      list += each.at("tf32").get<std::string>() + " ";
    return list;
  };
  CHECK(precisions("--epochs 1 --tf32") == "everywhere ");
  CHECK(precisions("--epochs 2") == "everywhere ");
  CHECK(precisions("--epochs 3 --no-tf32") == "everywhere off ");
}

TEST_CASE("a run learns, and eval agrees with its last row") {
  const Workplace place;
  const apps::Json result = place.json(train + "--epochs 20 --no-augment --lr 0.003");
  CHECK(result.at("status").get<std::string>() == "done");
  CHECK(result.at("test_accuracy").get<double>() == 1);

  const std::string out = result.at("out").get<std::string>();
  CHECK(out.starts_with("runs/shades-resnet8-relu-lr0.003-seed0-"));
  CHECK(place.list(out) == run_files);
  CHECK(place.read(out + "/metrics.csv")
            .starts_with("epoch,train_loss,train_accuracy,test_loss,test_accuracy,seconds\n1,"));
  const apps::Json scored =
      place.json("eval --data shades --weights " + out + "/model.safetensors");
  CHECK(scored.at("loss").get<double>() ==
        doctest::Approx(result.at("test_loss").get<double>()).epsilon(1e-4));
}

TEST_CASE("two epochs and two more give the same bits as four") {
  for (const std::string options :
       {"--activation lsilu", "--optimizer sgd --lr 0.01 --weight-decay 0.01 --validation 2"}) {
    const Workplace place;
    place.run(train + options + " --epochs 4 --out whole");
    place.run(train + options + " --epochs 2 --out started");
    fs::rename(place / "started", place / "moved");
    fs::rename(place / "shades", place / "elsewhere");
    const Ending resumed = place.run(train + options + " --epochs 4 --out moved --data elsewhere");
    CHECK(contains(resumed.err, "Resuming after epoch 2"));
    check_same_run(place, "whole", "moved");
  }
}

TEST_CASE("the checkpoint names the optimizer's state after the parameters") {
  const Workplace place;
  place.run(train + "--epochs 2 --out run");
  WeightFile file = load_safetensors(place / "run/checkpoint.safetensors");
  CHECK(file.metadata["checkpoint_version"] == "2");
  CHECK(file.metadata["epoch"] == "2");
  CHECK(values_of(file.tensors, "optimizer.conv1.weight.step") == std::vector{6.0});
  for (const char* name :
       {"conv1.weight", "optimizer.conv1.weight.exp_avg", "optimizer.conv1.weight.exp_avg_sq"}) {
    CHECK(values_of(file.tensors, name).size() == 16 * 9);
  }
}

TEST_CASE("Ctrl-C and SIGTERM leave a clean folder that resumes") {
  for (const int signal : {SIGINT, SIGTERM}) {
    const Workplace place;
    Process process = place.start(train + "--epochs 100000 --out stopped");
    REQUIRE(process.wait_for("epoch 1/"));
    const Ending ending = process.stop(signal);
    CHECK(ending.status == -signal);
    CHECK(contains(ending.err, "Stopped."));
    CHECK(place.list("stopped") ==
          "checkpoint.safetensors diagnostics.csv metrics.csv model.safetensors run.json");

    const auto epochs = fmt::format("--epochs {}", run_in(place, "stopped").metrics.size() + 1);
    place.run(train + epochs + " --out stopped");
    place.run(train + epochs + " --out whole");
    check_same_run(place, "whole", "stopped");
  }
}

#ifndef __SANITIZE_ADDRESS__  // which reserves more than this for itself
// The program links the same libraries as these tests, and NVIDIA's alone take about 190 MiB.
const double libraries_kib = read_kernel_number("/proc/self/status", "VmData:", 0);

TEST_CASE("under a limit on memory, a step reserves little more than it uses") {
  const Workplace place;  // the step needs about 200 MiB
  const std::string bench = "bench --model resnet20 --steps 1 --threads 1 --device cpu";
  const auto limit = fmt::format("ulimit -d {:.0f};", libraries_kib + 315'000);
  const Ending ending = place.start(bench, limit).finish();
  CHECK_MESSAGE(ending.status == 0, ending.err);
}
#endif

TEST_CASE("a failed write loses nothing") {
  const Workplace place;
  place.run(train + "--epochs 3 --out whole");
  place.run(train + "--epochs 1 --out run");
  const std::string checkpoint = place.read("run/checkpoint.safetensors");

  const Ending failed = place.start(train + "--epochs 3 --out run", "ulimit -f 100;").finish();
  CHECK(failed.status == 1);
  CHECK(contains(failed.err, "cannot write run/checkpoint.safetensors"));
  CHECK(place.list("run") == run_files);
  CHECK(bool{place.read("run/checkpoint.safetensors") == checkpoint});

  place.run(train + "--epochs 3 --out run");
  check_same_run(place, "whole", "run");
}

TEST_CASE("a second process on a busy run is told so") {
  const Workplace place;
  {
    const apps::FolderLock lock(place / "run", silent);
    place.check_refused(train + "--epochs 1 --out run", "run is busy");
    CHECK(place.list("run") == ".lock");
  }
  place.run(train + "--epochs 1 --out run");
}

TEST_CASE("a changed setting is refused by name") {
  const Workplace place;
  const std::string command = train + "--epochs 2 --out run ";
  place.run(command);
  const std::string record = place.read("run/run.json");
  place.write_all("other", shades(21));
  for (const std::string change : {"--model plain8",     "--activation silu",
                                   "--lr 0.01",          "--seed 1",
                                   "--epochs 1",         "--batch-size 4",
                                   "--optimizer sgd",    "--momentum 0.5",
                                   "--weight-decay 0.1", "--schedule step",
                                   "--no-shuffle",       "--no-augment",
                                   "--mirror",           "--kernels reference",
                                   "--limit 10",         "--test-limit 5",
                                   "--validation 2",     "--split-seed 1",
                                   "--data other",       "--init run/model.safetensors"}) {
    place.check_refused(command + change, change.substr(0, change.find(' ')) + " was");
  }
  place.write_all("shades", shades(21));
  place.check_refused(command, "--data shades has other contents");
  CHECK(place.read("run/run.json") == record);

  place.run(train + "--epochs 1 --schedule cosine --out cosine");
  place.check_refused(train + "--epochs 2 --schedule cosine --out cosine", "constant schedule");
}

TEST_CASE("what cannot be trained is refused before any folder is made") {
  const Workplace place;
  place.check_refused(train + "--model resnet1202x64", "of memory");
  place.check_refused(train + "--model resnet21", "20 and 26");
  place.check_refused(train + "--validation 20", "leaves none");
  place.check_refused(train + "--lr nan", "--lr must be finite");
  place.check_refused(train + "--out stdout", "a file is in the way");
  CHECK(place.list("") == "shades stdout");

  place.write("theirs/model.safetensors", "precious");
  place.check_refused(train + "--out theirs", "not wick's to replace");
  CHECK(place.list("theirs") == "model.safetensors");
}

TEST_CASE("a formula that overflows gets a warning before the first epoch") {
  const Workplace place;
  const std::string log = place.run(train + "--epochs 1 --activation 'x*tanh(log(1+exp(x)))'").err;
  const std::string before_training = log.substr(0, log.find("resnet8 with"));
  CHECK(contains(before_training, "NaN at x = 89"));
  CHECK(contains(before_training, "softplus"));
}

TEST_CASE("a word that is not understood gets advice") {
  const Workplace place;
  place.check_refused("stduy", "Did you mean study?");
  place.check_refused(train + "--epoch 3", "\"--epoch\". Did you mean --epochs?");
  place.check_refused("eval --weigths=w", "Did you mean --weights?");
  place.check_refused("study --activations relu -x", "goes in parentheses: \"(-x)\"");
  CHECK(contains(place.run(train + "--epochs 1 --momentum 0.5").err, "--momentum has no effect"));
  place.check_refused("data get", "See: wick data get --help");
}

TEST_CASE("the help of a negated flag names the flag that it negates") {
  CHECK(contains(Workplace().run("train --help").out, "The opposite of --mirror"));
}

TEST_CASE("a damaged file of a run is named") {
  const Workplace place;
  place.run(train + "--epochs 1 --out run");
  for (const std::string name : {"run/run.json", "run/metrics.csv", "run/checkpoint.safetensors"}) {
    const std::string whole = place.read(name);
    place.write(name, whole.substr(0, whole.size() / 2));
    place.check_refused(train + "--epochs 2 --out run", name);
    place.write(name, whole);
  }
  place.write("run/run.json", R"({"format_version": 99})");
  place.check_refused(train + "--epochs 2 --out run", "needs a later wick");
}

TEST_CASE("one seed gives every activation the same first weights") {
  const Workplace place;
  const std::string still = train + "--epochs 1 --lr 0 ";
  place.run(still + "--out relu");
  place.run(still + "--out learned --activation 'x*sigmoid(b*x) where b=1 per channel'");
  place.run(still + "--out other --seed 1");
  // The first norm's statistics depend on the order and the augmentation too.
  for (const char* name : {"layer3.0.conv2.weight", "fc.weight", "bn1.running_mean"}) {
    CHECK(saved(place, "relu", name) == saved(place, "learned", name));
    CHECK(saved(place, "relu", name) != saved(place, "other", name));
  }
}

TEST_CASE("an activation's parameters never decay") {
  const Workplace place;
  const std::string one_step =
      train + "--epochs 1 --batch-size 20 --optimizer sgd --activation prelu ";
  place.run(one_step + "--out free");
  place.run(one_step + "--out decayed --weight-decay 1");
  CHECK(saved(place, "decayed", "act1.weight") == saved(place, "free", "act1.weight"));
  CHECK(saved(place, "decayed", "bn1.weight")[0] < saved(place, "free", "bn1.weight")[0] - 0.09);
}

TEST_CASE("--init keeps the body, and replaces the classifier for other classes") {
  const Workplace place;
  place.run(train + "--epochs 1 --activation silu --out first");
  const std::string again = "train --init first/model.safetensors --epochs 1 --lr 0 --seed 1 ";
  place.run(again + "--data shades --out same");
  CHECK(saved(place, "same", "fc.weight") == saved(place, "first", "fc.weight"));
  CHECK(run_in(place, "same").settings.activation == "silu");
  place.check_refused(again + "--data shades --model resnet14", "--model says resnet14");

  for (int i = 0; i < 20; ++i) {
    place.write(fmt::format("pets/{}/{}.pgm", i % 2 == 0 ? "cat" : "dog", i), dot(10 * i));
  }
  CHECK(contains(place.run(again + "--data pets --image-size 6 --out tuned").err, "classifier"));
  CHECK(saved(place, "tuned", "conv1.weight") == saved(place, "first", "conv1.weight"));
  const ModelFile tuned(place / "tuned/model.safetensors");
  CHECK(tuned.classes == std::vector<std::string>{"cat", "dog"});
  CHECK(tuned.options.image_shape[0] == 6);
}

}  // namespace
}  // namespace wick::test
