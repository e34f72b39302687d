#include <algorithm>
#include <memory>

#include <nlohmann/json.hpp>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/data/tokenizer.hpp>

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#endif

namespace wick::data {
namespace {

constexpr std::string_view word_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

struct Pattern {
  explicit Pattern(std::string_view /*pattern*/) {
    fail(
        "this build cannot run GPT-2's tokenizer. Install PCRE2, and build wick with "
        "WICK_HEADER_ONLY_DEPENDENCIES off.");
  }
  static std::string_view find_in(std::string_view text) { return text; }
};

#else

class Pattern {
 public:
  explicit Pattern(std::string_view pattern) {
    int error = 0;
    size_t place = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                              PCRE2_UTF | PCRE2_UCP, &error, &place, nullptr));
    require(code_ != nullptr, "PCRE2 cannot compile the tokenizer's pattern: error {}", error);
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  }

  // The first match, or else the empty end of the text. That must be UTF-8: for PCRE2 to check all
  // the rest of it at every word would take n² steps.
  std::string_view find_in(std::string_view text) {
    const int result = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                   text.size(), 0, PCRE2_NO_UTF_CHECK, match_.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) return text.substr(text.size());
    require(result > 0, "PCRE2 cannot cut this text into words: error {}", result);
    const size_t* ends = pcre2_get_ovector_pointer(match_.get());
    return text.substr(ends[0], ends[1] - ends[0]);
  }

 private:
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

#endif

// Removes as much from the start of `text` as is UTF-8.
std::string_view take_utf8(std::string_view& text) {
  const std::string_view all = text;
  for (std::string_view rest = text; !rest.empty(); text = rest) {
    if (take_character(rest).bytes.size() != text.size() - rest.size()) break;
  }
  return all.substr(0, all.size() - text.size());
}

// The vocabulary spells each byte as a visible character: its own in Latin-1, or for the 68 that
// are blank there, one from U+0100 on. So a space is Ġ.
std::string unspell(std::string_view spelling) {
  static const auto byte_of = [] {
    std::map<char32_t, char> bytes;
    for (char32_t byte = 0, spare = 0x100; byte < 0x100; ++byte) {
      const bool is_blank = byte <= ' ' || (byte >= 0x7F && byte <= 0xA0) || byte == 0xAD;
      bytes[is_blank ? spare++ : byte] = static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  while (!spelling.empty()) {
    const Character next = take_character(spelling);
    bytes += byte_of.contains(next.code) ? std::string_view(&byte_of.at(next.code), 1) : next.bytes;
  }
  return bytes;
}

void require_gpt2_kind(const nlohmann::json& definition) {
  const nlohmann::json settings = {{"/normalizer", nullptr},
                                   {"/pre_tokenizer/type", "ByteLevel"},
                                   {"/pre_tokenizer/add_prefix_space", false},
                                   {"/pre_tokenizer/use_regex", true},
                                   {"/model/type", "BPE"},
                                   {"/model/ignore_merges", false}};
  for (const auto& setting : settings.items()) {
    const auto found =
        definition.value(nlohmann::json::json_pointer(setting.key()), setting.value());
    require(found == setting.value(), "its {} is {:.80}, and GPT-2's is {}", setting.key(),
            found.dump(), setting.value().dump());
  }
}

}  // namespace

Tokenizer::Tokenizer(const std::string& definition) try {
  if (definition.empty()) {
    for (int byte = 0; byte < 256; ++byte) bytes_.emplace_back(1, static_cast<char>(byte));
    return;
  }
  require(json_depth(definition) <= 32, "it is nested more than 32 deep");
  const auto json = nlohmann::json::parse(definition);
  require_gpt2_kind(json);
  const nlohmann::json& vocabulary = json.at("model").at("vocab");
  const auto added = json.value("added_tokens", nlohmann::json::array());

  const auto define = [&](size_t token, const std::string& bytes) {
    require(token < vocabulary.size() + added.size() && !bytes.empty(),
            "token {} is empty, or its number is too large", token);
    bytes_.resize(std::max(bytes_.size(), token + 1));
    bytes_[token] = bytes;
    return static_cast<int>(token);
  };
  std::unordered_map<std::string, int> tokens;
  for (const auto& entry : vocabulary.items()) {
    tokens[unspell(entry.key())] = define(entry.value(), unspell(entry.key()));
  }
  for (const auto& entry : added) {
    for (const char* option : {"lstrip", "rstrip", "single_word"}) {
      require(!entry.value(option, false), "an added token has {}, which wick lacks", option);
    }
    const std::string text = entry.at("content");
    added_[text] = define(entry.at("id"), text);
  }

  const auto token_of = [&](const std::string& bytes) {
    require(tokens.contains(bytes), "its vocabulary lacks a byte, or a token of its merges");
    return tokens[bytes];
  };
  for (int byte = 0; byte < 256; ++byte)
    token_of_byte_.push_back(token_of({static_cast<char>(byte)}));
  int rank = 0;
  for (const auto& merge : json.at("model").at("merges")) {  // "a b", or ["a", "b"]
    const std::string text =
        merge.is_array() ? merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>()
                         : merge.get<std::string>();
    const std::string left = unspell(text.substr(0, text.find(' ')));
    const std::string right = unspell(text.substr(text.find(' ') + 1));
    merges_[token_of(left) * size() + token_of(right)] = {rank++, token_of(left + right)};
  }
} catch (const std::exception& error) {
  fail("cannot use the tokenizer: {:.200}", error.what());
}

// The tokens are a linked list, and each merge that applies has a list of its places. A merge adds
// at most two places, so even a word of n bytes takes a multiple of n steps.
std::vector<int> Tokenizer::tokens_of_word(std::string_view word) const {
  if (word.size() > 1 << 20) {
    require_at_most(static_cast<double>(word.size()), 1 << 30, "the text has a single word of");
    require_memory(32 * static_cast<double>(word.size()), "the text's longest word");
  }
  constexpr int none = -1;
  struct Link {
    int token, before, after;
  };
  std::vector<Link> links;
  links.reserve(word.size() + 1);
  for (int i = 0; i < std::ssize(word); ++i) {
    links.push_back({token_of_byte_[static_cast<uint8_t>(word[i])], i - 1, i + 1});
  }
  links.push_back({none, none, none});

  const auto merge_at = [&](int i) -> const Merge* {
    if (i == none || links[i].token == none || links[links[i].after].token == none) return nullptr;
    const auto found = merges_.find(links[i].token * size() + links[links[i].after].token);
    return found == merges_.end() ? nullptr : &found->second;
  };
  std::map<int, std::vector<int>> places;  // by rank, from left to right
  const auto look_at = [&](int i) {
    if (const Merge* merge = merge_at(i)) places[merge->rank].push_back(i);
  };
  for (int i = 0; i < std::ssize(word); ++i) look_at(i);

  while (!places.empty()) {
    const auto earliest = places.extract(places.begin());
    for (const int i : earliest.mapped()) {
      const Merge* merge = merge_at(i);
      if (merge == nullptr || merge->rank != earliest.key()) continue;  // one of the two is gone
      Link& right = links[links[i].after];
      links[i] = {merge->token, links[i].before, right.after};
      links[right.after].before = i;
      right.token = none;
      look_at(links[i].before);
      look_at(i);
    }
  }
  std::vector<int> tokens;
  for (int i = 0; links[i].token != none; i = links[i].after) tokens.push_back(links[i].token);
  return tokens;
}

void Tokenizer::encode(std::string_view text, const std::function<void(int64_t)>& emit) const {
  if (token_of_byte_.empty()) {
    for (const char byte : text) emit(static_cast<uint8_t>(byte));
    return;
  }
  // The order of added_ puts each before those that it starts with. (*FAIL) ends the list.
  std::string any_added;
  for (const auto& [added, token] : added_) {
    for (std::string_view rest = added; !rest.empty();) {
      any_added += fmt::format("\\x{{{:x}}}", uint32_t{take_character(rest).code});
    }
    any_added += '|';
  }
  Pattern added_tokens(any_added + "(*FAIL)");
  Pattern words(word_pattern);

  std::unordered_map<std::string_view, std::vector<int>> known;  // most words are repeats
  const auto encode_words = [&](std::string_view rest) {
    while (!rest.empty()) {
      const std::string_view word = words.find_in(rest);
      rest.remove_prefix(word.size());
      if (known.size() > 500'000) known.clear();
      std::vector<int>& tokens = known[word];
      if (tokens.empty()) tokens = tokens_of_word(word);
      for (const int token : tokens) emit(token);
    }
  };
  while (!text.empty()) {
    for (std::string_view valid = take_utf8(text); !valid.empty();) {
      const std::string_view added = added_tokens.find_in(valid);
      encode_words({valid.begin(), added.begin()});
      if (!added.empty()) emit(added_.find(added)->second);
      valid = {added.end(), valid.end()};
    }
    if (text.empty()) break;
    emit(token_of_byte_[static_cast<uint8_t>(text[0])]);
    text.remove_prefix(1);
  }
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int64_t> tokens;
  encode(text, [&](int64_t token) { tokens.push_back(token); });
  return tokens;
}

std::string_view Tokenizer::bytes_of(int64_t token) const {
  return token >= 0 && token < size() ? bytes_[token] : std::string_view();
}

}  // namespace wick::data
