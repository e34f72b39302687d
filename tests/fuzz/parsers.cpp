// libFuzzer's entry to the parsers that wick wrote. tests/fuzz/run builds and starts it.
// Any input may be refused with an Error; every other exception, and any crash, is a finding.

#include <algorithm>
#include <cstdlib>
#include <map>
#include <stdexcept>

#include <wick/core/error.hpp>
#include <wick/core/formula.hpp>
#include <wick/core/formula/torch.hpp>
#include <wick/data/codecs.hpp>
#include <wick/data/layout.hpp>
#include <wick/data/readers.hpp>
#include <wick/layers/safetensors.hpp>

namespace wick {
namespace {

void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

// What was accepted once must be accepted again in wick's own spelling.
template <class Action>
auto without_error(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

void fuzz_formula(std::string_view input) {
  const Formula formula(input);
  const Formula again = without_error([&] { return Formula::stored(formula.text()); });
  expect(again.text() == formula.text(), formula.text() + " reads back as " + again.text());
  formula::torch_source(formula);
}

void fuzz_safetensors(std::string_view input) {
  // Half the inputs get the right length in front, so that mutations of the header can change it.
  std::string bytes(input);
  if (const uint64_t length = input.find('\n');
      input.starts_with('{') && length != std::string_view::npos) {
    bytes.erase(length, 1).insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  }
  WeightFile file = decode_safetensors(bytes, "input");
  const std::string encoded = encode_safetensors(file.tensors, file.metadata);
  const WeightFile again = without_error([&] { return decode_safetensors(encoded, "again"); });
  expect(again.metadata == file.metadata && again.tensors.size() == file.tensors.size(),
         "the file changed on its way through");
  remove_wrapper_prefixes(file.tensors);
}

// Cuts the input at each '|' into as many of the files as it has parts for.
data::FileContents as_files(std::string_view input, const std::vector<std::string>& names) {
  data::FileContents files;
  for (const std::string& name : names) {
    const size_t end = input.find('|');
    files[name] = input.substr(0, end);
    if (end == std::string_view::npos) break;
    input.remove_prefix(end + 1);
  }
  return files;
}

void check(const DataSplits& data) {
  for (const Dataset& dataset : {data.train, data.test}) {
    expect(dataset.size() > 0 && dataset.images.size(0) == dataset.size(), "counts differ");
    for (const int64_t label : dataset.labels.data<int64_t>()) {
      expect(label >= 0 && label < std::ssize(data.classes), "a label is out of range");
    }
  }
}

void fuzz_idx(std::string_view input) {
  const auto files =
      as_files(input, {"train-images-idx3-ubyte", "train-labels-idx1-ubyte",
                       "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte", "classes.txt"});
  check(data::read_idx({"input", files}, "input"));
}

void fuzz_npz(std::string_view input) {
  auto files = as_files(input, {"x_train.npy", "y_train.npy", "x_test.npy", "y_test.npy"});
  for (auto& [name, bytes] : files) std::ranges::replace(bytes, '!', '|');  // as in '|u1'
  check(data::read_numpy_arrays({"input", files}, "input"));
}

void fuzz_cifar(std::string_view input) {
  const bool hundred = input.starts_with('C');
  if (!input.empty()) input.remove_prefix(1);
  auto files = hundred
                   ? as_files(input, {"train.bin", "test.bin", "fine_label_names.txt"})
                   : as_files(input, {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin",
                                      "data_batch_4.bin", "data_batch_5.bin", "test_batch.bin",
                                      "batches.meta.txt"});
  // Each '#' stands for an image's pixels, or few mutations would leave whole records.
  for (auto& [name, bytes] : files) {
    std::string expanded;
    for (const char c : bytes) expanded.append(c == '#' ? 3072 : 1, c);
    if (name.extension() == ".bin") bytes = expanded;
  }
  check(data::read_cifar({"input", files}, "input"));
}

void fuzz_labels(std::string_view input) {
  auto files = as_files(input, {"train.csv", "test.csv"});
  for (const std::string folder : {"train/", "test/"}) {
    for (const char* name : {"1.png", "2.png", "3.png", "a.jpg"}) files[folder + name] = "";
  }
  const data::FileTree tree("input", files);
  const data::Layout layout = data::find_layout(tree, data::scan_folder(tree, "input"), "");
  expect(!layout.train.empty() && layout.train.size() == layout.classes.size(), "classes differ");
}

// Only wick's own walks through JPEG and PNG files. stb does the decoding.
void fuzz_segments(std::string_view input) {
  const std::string jpeg = std::string(data::jpeg_signature).append(input);
  expect(data::without_jpeg_padding(jpeg).size() <= jpeg.size(), "a JPEG grew");
  data::png_chunks(std::string(data::png_signature).append(input));
}

}  // namespace
}  // namespace wick

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  static const std::map<std::string, void (*)(std::string_view)> targets{
      {"formula", wick::fuzz_formula},
      {"safetensors", wick::fuzz_safetensors},
      {"idx", wick::fuzz_idx},
      {"labels", wick::fuzz_labels},
      {"segments", wick::fuzz_segments},
      {"cifar", wick::fuzz_cifar},
      {"npz", wick::fuzz_npz}};
  static const auto target = targets.at(std::getenv("WICK_FUZZ_TARGET"));
  try {
    target({bytes, size});
  } catch (const wick::Error&) {
    return 0;
  }
  return 0;
}
