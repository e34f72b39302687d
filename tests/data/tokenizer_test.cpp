#include <nlohmann/json.hpp>

#include <wick/core/random.hpp>
#include <wick/data/tokenizer.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

using TokenList = std::vector<int64_t>;

// Tokens 0 to 255 are the bytes, and these follow.
enum TinyToken {
  a_a = 256,
  aa_aa,
  t_h,
  th_e,
  space_the,
  two_spaces,
  e_acute,
  one_two,
  apostrophe_s,
  end_of_text
};

nlohmann::json tiny_tokenizer() {
  return nlohmann::json::parse(contents_of(WICK_FIXTURES "/gpt2/tokenizer.json"));
}

TEST_CASE("without a definition, a tokenizer's tokens are bytes") {
  const data::Tokenizer bytes;
  CHECK(bytes.encode("aé") == TokenList{'a', 0xC3, 0xA9});
  CHECK(bytes.bytes_of(0xFF) == "\xFF");
  CHECK(bytes.bytes_of(256).empty());
}

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

TEST_CASE("the header-only build says what the tokenizer needs") {
  CHECK_ERROR("PCRE2", data::Tokenizer(tiny_tokenizer().dump()).encode("a"));
}

#else

TEST_CASE("the tokenizer merges within words, by rank and then from the left") {
  const data::Tokenizer tokenizer(tiny_tokenizer().dump());
  CHECK(tokenizer.size() == end_of_text + 1);
  CHECK(tokenizer.encode("").empty());
  CHECK(tokenizer.encode("aaaaaaa") == TokenList{aa_aa, a_a, 'a'});
  CHECK(tokenizer.encode("the the") == TokenList{th_e, space_the});
  // A run of spaces leaves its last one to the next word.
  CHECK(tokenizer.encode("a  the   the  ") ==
        TokenList{'a', ' ', space_the, two_spaces, space_the, two_spaces});
  CHECK(tokenizer.encode("é's!'s 121") ==
        TokenList{e_acute, apostrophe_s, '!', '\'', 's', ' ', one_two, '1'});
  CHECK(tokenizer.encode("😀's") == TokenList{0xF0, 0x9F, 0x98, 0x80, '\'', 's'});
  CHECK(tokenizer.encode("a  <|endoftext|>a") == TokenList{'a', two_spaces, end_of_text, 'a'});

  const auto library = nlohmann::json::parse(contents_of(WICK_FIXTURES "/gpt2/expected.json"));
  CHECK(tokenizer.encode(library["text"].get<std::string>()) == library["tokens"].get<TokenList>());
}

TEST_CASE("any bytes come back from the tokenizer") {
  const data::Tokenizer tokenizer(tiny_tokenizer().dump());
  CHECK(tokenizer.encode("the\xFF's\xC3") == TokenList{th_e, 0xFF, apostrophe_s, 0xC3});
  Random random(1);
  std::string noise = "\uFFFD";
  for (int i = 0; i < 20'000; ++i) noise += static_cast<char>(random.below(256));
  std::string decoded;
  for (const int64_t token : tokenizer.encode(noise)) decoded += tokenizer.bytes_of(token);
  CHECK(decoded == noise);
}

// In n² steps, either would take far longer than a test may.
TEST_CASE("the tokenizer takes one enormous word, and very many small ones") {
  const data::Tokenizer tokenizer(tiny_tokenizer().dump());
  CHECK(tokenizer.encode(std::string(2'000'000, 'a')) == TokenList(500'000, aa_aa));
  std::string words;
  for (int i = 0; i < 1'000'000; ++i) words += " the";
  CHECK(tokenizer.encode(words) == TokenList(1'000'000, space_the));
}

#endif

TEST_CASE("a tokenizer of another kind, or a damaged one, is refused") {
  const auto with = [](const char* place, const nlohmann::json& value) {
    auto definition = tiny_tokenizer();
    definition[nlohmann::json::json_pointer(place)] = value;
    return data::Tokenizer(definition.dump());
  };
  CHECK_ERROR("WordPiece", with("/model/type", "WordPiece"));
  CHECK_ERROR("add_prefix_space", with("/pre_tokenizer/add_prefix_space", true));
  CHECK_ERROR("NFC", with("/normalizer/type", "NFC"));
  CHECK_ERROR("lstrip", with("/added_tokens/0/lstrip", true));
  CHECK_ERROR("too large", with("/model/vocab/a", -1));
  CHECK_ERROR("lacks", with("/model/merges/0", "x y"));
  CHECK_ERROR("cannot use the tokenizer", data::Tokenizer("<html>"));
}

}  // namespace
}  // namespace wick::test
