#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace wick::data {

// GPT-2's byte-level BPE (Radford et al., 2019). A pattern cuts the text into words. Each word
// starts as its bytes, and neighbours are joined in the order of a list of merges.
class Tokenizer {
 public:
  // `definition` is the text of a Hugging Face tokenizer.json. Any other kind of tokenizer than
  // GPT-2's is an Error. With an empty definition, tokens are bytes.
  explicit Tokenizer(const std::string& definition = "");

  // A byte that is not UTF-8 is a word by itself, so any bytes come back from their tokens.
  std::vector<int64_t> encode(std::string_view text) const;
  // The same, for more tokens than should be held in memory.
  void encode(std::string_view text, const std::function<void(int64_t token)>& emit) const;

  // They may be only a part of a character. A token that does not exist has none.
  std::string_view bytes_of(int64_t token) const;
  int64_t size() const { return std::ssize(bytes_); }

 private:
  struct Merge {
    int rank, token;
  };

  std::vector<int> tokens_of_word(std::string_view word) const;

  std::vector<std::string> bytes_;                    // of each token
  std::vector<int> token_of_byte_;                    // empty if tokens are bytes
  std::unordered_map<int64_t, Merge> merges_;         // by left token × size() + right token
  std::map<std::string, int, std::greater<>> added_;  // such as <|endoftext|>, which stay whole
};

}  // namespace wick::data
