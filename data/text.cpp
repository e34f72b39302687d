#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include <wick/core/require.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/archive.hpp>
#include <wick/data/catalog.hpp>
#include <wick/data/label_table.hpp>
#include <wick/data/mapped_file.hpp>
#include <wick/data/readers.hpp>
#include <wick/data/text.hpp>

namespace wick::data {

namespace fs = std::filesystem;

namespace {

struct CorpusFiles {
  fs::path train, test;
  int64_t width = 1;
};

std::optional<CorpusFiles> corpus_files_in(const fs::path& folder) {
  std::error_code ignored;
  for (const auto& [train, test, width] :
       {CorpusFiles{"train.txt", "test.txt"}, CorpusFiles{"train.txt", "valid.txt"},
        CorpusFiles{"train.txt", "val.txt"}, CorpusFiles{"train.bin", "val.bin", 2}}) {
    if (fs::exists(folder / train, ignored) && fs::exists(folder / test, ignored)) {
      return CorpusFiles{folder / train, folder / test, width};
    }
  }
  return std::nullopt;
}

Tokens read_tokens(const fs::path& file, int64_t width) {
  require(fs::is_regular_file(file), "{} is not a regular file", file.string());
  require(fs::file_size(file) > 0, "{} is empty", file.string());
  refuse_parquet(file);
  const std::optional<Tensor> unpacked = width == 1 ? decompress(file) : std::nullopt;
  const Tokens tokens{unpacked ? *unpacked : map_file(file), width};
  require(tokens.bytes.numel() % width == 0,
          "{} has an odd number of bytes, so it does not hold 16-bit tokens", file.string());
  require(
      width == 2 || !(tokens.raw().starts_with("\xff\xfe") || tokens.raw().starts_with("\xfe\xff")),
      "{} is in UTF-16, where every other byte of English is 0. Save it as UTF-8", file.string());
  return tokens;
}

// The published corpus that `source` names, unless it means a text of that name in this folder.
const PublishedData* corpus_named(const std::string& source) {
  const PublishedData* published = find_published(source);
  if (published == nullptr || !published->is_text()) return nullptr;
  std::error_code ignored;
  if (!fs::is_regular_file(source, ignored) && !corpus_files_in(source)) return published;
  const fs::path cached = cache_folder() / published->folder / published->text.name;
  if (source != published->name || !fs::exists(cached, ignored)) return nullptr;
  require(
      fs::is_regular_file(source) && read_tokens(source, 1).raw() == read_tokens(cached, 1).raw(),
      "{0} could be the published data set, or the text of that name here.\n"
      "Write ./{0} for yours, or for the published one: {1}",
      source, cached.string());
  return published;
}

}  // namespace

std::string_view Tokens::raw() const {
  return {reinterpret_cast<const char*>(bytes.data<uint8_t>().data()),
          static_cast<size_t>(bytes.numel())};
}

Tokens Tokens::part(int64_t start, int64_t stop) const {
  return {part_of(bytes, start * width, {(stop - start) * width}), width};
}

void Tokens::copy(int64_t start, int64_t stop, int64_t* to) const {
  const std::span<const uint8_t> from = bytes.data<uint8_t>();
  for (int64_t i = start; i < stop; ++i)
    *to++ = width == 1 ? from[i] : from[2 * i] + 256 * from[2 * i + 1];
}

int64_t Tokens::largest() const {
  std::vector<int64_t> block(4096);
  int64_t found = 0;
  for (int64_t start = 0; start < size(); start += std::ssize(block)) {
    copy(start, std::min(start + std::ssize(block), size()), block.data());
    found = std::max(found, std::ranges::max(block));
  }
  return found;
}

Corpus read_corpus(const std::string& source, bool splits) {
  const PublishedData* published = corpus_named(source);
  const fs::path path = published != nullptr ? locate_text(*published) : fs::path(source);
  std::error_code error;
  require(
      fs::exists(path, error),
      "there is no text called '{}'. Give a file, a folder, or one of the names shakespeare and "
      "enwik8",
      source);
  std::string name = published != nullptr ? published->name : name_of(path);
  if (published == nullptr && find_published(name) != nullptr) name.insert(0, "own-");
  if (!fs::is_directory(path)) {
    const Tokens all = read_tokens(path, 1);
    const int64_t cut = splits ? all.size() * 9 / 10 : 0;
    return {name, all.part(0, cut), all.part(cut, all.size())};
  }

  const std::optional<CorpusFiles> files = corpus_files_in(path);
  require(files.has_value(),
          "a language model reads text, and {} has neither train.txt with test.txt, valid.txt or "
          "val.txt, nor train.bin with val.bin. Or give one file, whose last tenth is then the "
          "test set",
          source);
  Corpus corpus{name, read_tokens(files->train, files->width),
                read_tokens(files->test, files->width)};
  require(corpus.train.raw() != corpus.test.raw(),
          "{0} is the same as {1}, so it would test the model on its training text. Give only {1}, "
          "whose last tenth is then the test set",
          files->test.string(), files->train.string());
  std::set<std::string> unused;
  for (const fs::path& file : fs::directory_iterator(path)) {
    const std::string other = file.filename().string();
    if (file != files->train && file != files->test && !other.starts_with('.'))
      unused.insert(other);
  }
  if (unused.empty()) return corpus;
  corpus.notes = {
      fmt::format("Reading only {} and {}, and not {}{}.", files->train.filename().string(),
                  files->test.filename().string(), *unused.begin(),
                  unused.size() > 1 ? fmt::format(" or {} more", unused.size() - 1) : "")};
  return corpus;
}

bool is_corpus(const std::string& source) {
  std::error_code ignored;
  if (const PublishedData* published = find_published(source); published && published->is_text()) {
    // A folder of that name may be one of pictures, or a run's.
    const bool is_cached = fs::exists(cache_folder() / published->folder, ignored);
    if (!fs::exists(source, ignored) || (is_cached && source == published->name)) return true;
  }
  if (lists_pictures(source)) return false;
  if (!fs::is_directory(source, ignored)) {
    const std::string name = lower_case(fs::path(source).filename().string());
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    return fs::exists(source, ignored) &&
           std::ranges::none_of(
               std::array{".zip", ".tar", ".tgz", ".npz", ".csv", ".tsv", ".bin", "ubyte"}, has);
  }
  // Beside pictures, train.txt and val.txt are lists of them.
  const auto is_folder = [](const fs::directory_entry& entry) { return entry.is_directory(); };
  return corpus_files_in(source) && std::ranges::none_of(fs::directory_iterator(source), is_folder);
}

}  // namespace wick::data
