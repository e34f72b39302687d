#include <algorithm>
#include <filesystem>

#include <wick/apps/cli/command.hpp>
#include <wick/apps/cli/contact_sheet.hpp>
#include <wick/apps/cli/download.hpp>
#include <wick/apps/cli/output.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/cli/weights_flags.hpp>
#include <wick/apps/document/escape.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/data/text.hpp>
#include <wick/models/tasks/classification.hpp>

namespace wick::apps {
namespace {

namespace fs = std::filesystem;

constexpr const char* data_names = "cifar10, cifar100, fashion-mnist, shakespeare or enwik8";

struct GetOptions {
  std::string name;
  std::string mirror;
};

bool is_intact(const data::PublishedData& published, const fs::path& folder) {
  if (!fs::exists(folder)) return false;
  try {
    if (published.is_text()) {
      data::locate_text(published);
    } else {
      data::require_whole(wick::load_data(folder.string()), published, folder);
    }
    return true;
  } catch (const Error& error) {
    note(fmt::format("The copy that is here cannot be used: {}", error.what()));
    return false;
  }
}

void get(const GetOptions& options, bool json) {
  const data::PublishedData* known = data::find_published(options.name);
  require(known != nullptr, "wick can get {}, not '{}'", data_names, options.name);
  data::PublishedData published = *known;
  if (!options.mirror.empty()) {
    // People give the archive's own address as often as its folder's.
    std::string_view address = options.mirror;
    const std::string& file = published.files[0].name;
    if (address.ends_with("/" + file)) address.remove_suffix(file.size());
    if (address.ends_with('/')) address.remove_suffix(1);
    published.address = address;
  }

  const fs::path folder = fs::absolute(data::cache_folder() / published.folder);
  const bool needed = !is_intact(published, folder);
  if (needed) {
    note(fmt::format("Downloading {} from {}", published.name, published.address));
    try {
      download(published, folder);
    } catch (const std::runtime_error&) {
      note("If this address keeps failing, give another with --mirror.");
      throw;
    }
  }
  if (json) {
    print_json(Json::object(
        {{"name", published.name}, {"folder", folder.string()}, {"downloaded", needed}}));
  } else {
    fmt::print("{} is {} in {}\n", published.name, needed ? "now" : "already", folder.string());
  }
}

void declare_get(Command& command) {
  command.describe("Download a data set from its publisher", "wick data get cifar10");
  auto& options = command.keep<GetOptions>();
  command.flag("name", &options.name, data_names).required();
  command.flag("--mirror", &options.mirror, "The address of a folder with the publisher's files");
  command.add_json_flag();
  command.on_run([&] { get(options, command.json()); });
}

struct InfoOptions {
  std::string data;
  int64_t image_size = 0;
  int64_t split_seed = 0;
  int64_t seed = 0;
  std::string sheet;
  bool augment = false;
  std::optional<bool> mirror;
};

std::vector<int64_t> count_by_class(const Dataset& dataset, size_t classes) {
  std::vector<int64_t> counts(classes);
  for (const int64_t label : dataset.labels.data<int64_t>()) ++counts[label];
  return counts;
}

void print_info(const DataSplits& data, bool json) {
  const auto train = count_by_class(data.train, data.classes.size());
  const auto test = count_by_class(data.test, data.classes.size());
  const Shape& shape = data.train.images.shape();
  if (json) {
    print_json(Json::object({{"name", data.name},
                             {"train_images", data.train.size()},
                             {"test_images", data.test.size()},
                             {"height", shape[1]},
                             {"width", shape[2]},
                             {"channels", shape[3]},
                             {"mean", data.normalization.mean},
                             {"std", data.normalization.std},
                             {"classes", data.classes},
                             {"train_counts", train},
                             {"test_counts", test}}));
    return;
  }
  const auto bytes = static_cast<double>(data.train.images.numel() + data.test.images.numel());
  fmt::print("{}: {} training and {} test images in {} classes\n", printable(data.name),
             data.train.size(), data.test.size(), data.classes.size());
  fmt::print("size  {}×{}, {}, {} in memory\n", shape[2], shape[1],
             shape[3] == 1 ? "grey" : "colour", format_bytes(bytes));
  fmt::print("mean  {:.4f}\nstd   {:.4f}\n\n", fmt::join(data.normalization.mean, " "),
             fmt::join(data.normalization.std, " "));
  fmt::print("{:>7} {:>7}  class\n", "train", "test");
  for (size_t c = 0; c < data.classes.size(); ++c) {
    fmt::print("{:>7} {:>7}  {}\n", train[c], test[c], printable(data.classes[c]));
  }
}

void print_text_info(const data::Corpus& corpus, bool json) {
  for (const std::string& line : corpus.notes) note(line);
  const bool is_bytes = corpus.train.width == 1;
  const int64_t vocabulary =
      is_bytes ? 256 : std::max(corpus.train.largest(), corpus.test.largest()) + 1;
  if (json) {
    return print_json(Json::object({{"name", corpus.name},
                                    {"train_tokens", corpus.train.size()},
                                    {"test_tokens", corpus.test.size()},
                                    {"vocabulary", vocabulary}}));
  }
  fmt::print("{}: text of {} training and {} test {}, in a vocabulary of {}\n",
             printable(corpus.name), corpus.train.size(), corpus.test.size(),
             is_bytes ? "bytes" : "tokens", vocabulary);
}

void info(const InfoOptions& options, bool json) {
  if (options.sheet.empty() && !options.augment && options.image_size == 0 &&
      data::is_corpus(options.data)) {
    return print_text_info(data::read_corpus(options.data), json);
  }
  if (!options.sheet.empty()) require_output_file("--sheet", options.sheet, ".png");
  require(!options.augment || !options.sheet.empty(), "--augment needs --sheet FILE.png");
  const Recipe recipe{.augment = options.augment};
  const LoadOptions load{.image_size = options.image_size, .split_seed = options.split_seed};
  data::LoadedData data = load_and_tell(options.data, load);
  data::scale_arrays(data, load);
  print_info(data, json);
  if (options.sheet.empty()) return;
  const bool resizes = ImageBatching().resizes_crops(recipe, data.test.images.size(1));
  const LoaderOptions augmentation{
      .crop = options.augment && !resizes,
      .mirror = options.augment && options.mirror.value_or(data.safe_to_mirror),
      .seed = static_cast<uint64_t>(options.seed),
      .resized_crop = resizes};
  write_output(options.sheet, contact_sheet(data.train, std::ssize(data.classes), augmentation));
}

void declare_info(Command& command) {
  command.describe("Count a data set's images by class and measure them, or count its tokens",
                   "wick data info pets/ --image-size 64 --sheet sheet.png --augment");
  auto& options = command.keep<InfoOptions>();
  command.flag("data", &options.data, "A data set's name, a folder, an archive or a text file")
      .required();
  command
      .flag("--image-size", &options.image_size,
            "Scale images to N×N (default: 32 for picture files)")
      .at_least(1);
  command
      .flag("--split-seed", &options.split_seed, "Picks the test images of a folder that has none")
      .at_least(0);
  command.flag("--seed", &options.seed, "Draws the augmentation").at_least(0);
  command.flag("--sheet", &options.sheet, "Write a row of images for each class to this .png file");
  command.flag("--augment", &options.augment, "Crop and mirror them, as training does");
  command.flag("--mirror", &options.mirror, "As for train");
  command.add_compute_flags();
  command.add_json_flag();
  command.on_run([&] { info(options, command.json()); });
}

}  // namespace

void declare_data(Command& command) {
  command.describe("Download a data set, or describe one",
                   "wick data get cifar10\nwick data info cifar10");
  declare_get(command.subcommand("get"));
  declare_info(command.subcommand("info"));
}

}  // namespace wick::apps
