#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <wick/core/tensor.hpp>

// Text as a row of tokens. A plain file is mapped, so it may be larger than memory.

namespace wick::data {

struct Tokens {
  Tensor bytes;       // (size · width) of uint8
  int64_t width = 1;  // of a token: 1 for text, and 2 for nanoGPT's little-endian numbers

  int64_t size() const { return bytes.numel() / width; }
  std::string_view raw() const;
  // Tokens start, …, stop − 1: not copied, and copied.
  Tokens part(int64_t start, int64_t stop) const;
  void copy(int64_t start, int64_t stop, int64_t* to) const;
  int64_t largest() const;
};

struct Corpus {
  std::string name;
  Tokens train, test;
  std::vector<std::string> notes = {};  // for the user
};

// `source` is a data set's name; a file, plain or compressed, whose last tenth is the test set; or
// a folder with train.txt and test.txt, valid.txt or val.txt, or with train.bin and val.bin.
// Without `splits`, all of a single file is the test set.
Corpus read_corpus(const std::string& source, bool splits = true);

// Whether `source` is for read_corpus rather than for load_data, as far as names can tell.
bool is_corpus(const std::string& source);

}  // namespace wick::data
