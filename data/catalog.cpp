#include <cmath>
#include <cstdlib>
#include <numeric>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/catalog.hpp>
#include <wick/data/file_tree.hpp>

namespace wick::data {
namespace {

std::string without_punctuation(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_'; });
  return letters;
}

std::filesystem::path from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

}  // namespace

// For images, the sizes and sums are those that TensorFlow Datasets records for these addresses.
const std::vector<PublishedData>& catalog() {
  static const std::vector<PublishedData> published{
      {"cifar10",
       "cifar-10-batches-bin",
       "https://www.cs.toronto.edu/~kriz",
       {{"cifar-10-binary.tar.gz", 170'052'171,
         "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"}},
       50'000,
       10'000,
       {0.4733630005, 0.4765849206},
       {"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"},
       "CIFAR-10"},
      {"cifar100",
       "cifar-100-binary",
       "https://www.cs.toronto.edu/~kriz",
       {{"cifar-100-binary.tar.gz", 168'513'733,
         "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"}},
       50'000,
       10'000,
       {0.4781806253},
       {},
       "CIFAR-100"},
      {"fashion-mnist",
       "fashion-mnist",
       "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
       {{"train-images-idx3-ubyte.gz", 26'421'880,
         "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"},
        {"train-labels-idx1-ubyte.gz", 29'515,
         "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"},
        {"t10k-images-idx3-ubyte.gz", 4'422'102,
         "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"},
        {"t10k-labels-idx1-ubyte.gz", 5'148,
         "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"}},
       60'000,
       10'000,
       {0.2860405970, 0.2868492807},
       {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot"},
       "Fashion-MNIST"},
      {.name = "shakespeare",
       .folder = "shakespeare",
       .address = "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare",
       .files = {{"input.txt", 1'115'394,
                  "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"}},
       .title = "Tiny Shakespeare",
       .text = {"input.txt", 1'115'394}},
      {.name = "enwik8",
       .folder = "enwik8",
       .address = "https://mattmahoney.net/dc",
       .files = {{"enwik8.zip", 36'445'475,
                  "547994d9980ebed1288380d652999f38a14fe291a6247c157c3d33d4932534bc"}},
       .title = "enwik8",
       .text = {"enwik8", 100'000'000}},
  };
  return published;
}

bool PublishedData::has_mean(const std::vector<double>& channels, size_t split) const {
  const double sum = std::accumulate(channels.begin(), channels.end(), 0.0);
  return split >= means.size() ||
         std::abs(sum / static_cast<double>(channels.size()) - means[split]) < 1e-8;
}

const PublishedData* find_published(std::string_view name) {
  for (const PublishedData& data : catalog()) {
    if (without_punctuation(data.name) == without_punctuation(name)) return &data;
  }
  return nullptr;
}

void require_whole(const DataSplits& data, const PublishedData& published,
                   const std::filesystem::path& place) {
  require(published.is_whole(data),
          "{0} has {1} training and {2} test images, and {3} has {4} and {5}.\n"
          "Repair it with: wick data get {3}\nTo use it as it is, give its path.",
          place.string(), data.train.size(), data.test.size(), published.name,
          published.train_images, published.test_images);
}

std::filesystem::path locate_text(const PublishedData& published) {
  std::filesystem::path file = cache_folder() / published.folder / published.text.name;
  std::error_code error;
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(file, error));
  require(!error, "{0} is not in {1}.\nGet it with: wick data get {0}", published.name,
          cache_folder().string());
  require(bytes == published.text.bytes,
          "{0} has {1} bytes, and {2} has {3}.\nRepair it with: wick data get {2}\n"
          "To use it as it is, give its path.",
          file.string(), bytes, published.name, published.text.bytes);
  return file;
}

std::filesystem::path cache_folder() {
  if (auto folder = from_environment("WICK_DATA"); !folder.empty()) return folder;
  if (auto cache = from_environment("XDG_CACHE_HOME"); !cache.empty()) return cache / "wick";
  return from_environment("HOME") / ".cache" / "wick";
}

}  // namespace wick::data
