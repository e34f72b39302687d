#pragma once

#include <wick/data/text.hpp>
#include <wick/data/text_sample.hpp>
#include <wick/data/tokenizer.hpp>
#include <wick/models/tasks/task.hpp>

// The parts of language_modelling().

namespace wick {

// Passage i is the `context` tokens from token i·context on, and its targets are the tokens that
// follow each of them. There are at most `limit`, unless that is 0. `what` names the text in the
// Error for one that is shorter than a passage.
SharedExamples passages(const data::Tokens& tokens, int64_t context, int64_t limit,
                        const std::string& what);

inline constexpr int64_t default_test_passages = 4096;

// The metadata `tokenizer` is "bytes", or a tokenizer's whole definition. Weights that learned from
// token files have none, and asking for it is an Error.
bool has_tokenizer(const ModelFile& weights);
data::Tokenizer tokenizer_of(const ModelFile& weights);

// Of the text that the weights were trained on. It is empty if they do not say.
data::TextSample text_sample_of(const ModelFile& weights);

// The corpus as the tokens of a model that has these weights, or as it is without any. A token
// outside the vocabulary is an Error. A `vocabulary` of 0 is set to what the weights or the data
// need.
data::Corpus read_tokens(const std::string& source, const ModelFile* weights, int64_t& vocabulary,
                         bool splits = true);

}  // namespace wick
