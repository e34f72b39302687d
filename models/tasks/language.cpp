#include <wick/core/ops.hpp>
#include <wick/core/random.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/checksum.hpp>
#include <wick/data/mapped_file.hpp>
#include <wick/models/metadata.hpp>
#include <wick/models/model_file.hpp>
#include <wick/models/tasks/language.hpp>

namespace wick {
namespace {

constexpr int64_t default_context = 64;
constexpr int64_t byte_values = 256;

class Passages final : public Examples {
 public:
  // With a `spacing`, only every so-manyth passage of the text counts.
  Passages(data::Tokens tokens, int64_t context, int64_t count, int64_t spacing = 1)
      : tokens_(std::move(tokens)), context_(context), count_(count), spacing_(spacing) {}

  int64_t size() const override { return count_; }

  // A shuffled epoch cuts the text at other places, so that no token always opens a passage.
  std::unique_ptr<Batches> batches(const Recipe& recipe, Device device) const override {
    return gathered_batches(
        count_, recipe, device, [*this, recipe](int64_t epoch, const Rows& rows) {
          constexpr uint64_t offset_stream = 3;
          const int64_t offset =
              recipe.shuffle
                  ? Random(recipe.seed).stream(offset_stream).stream(epoch).below(context_)
                  : 0;
          const Shape shape = {std::ssize(rows), context_};
          Minibatch batch{Tensor::empty(shape, DType::int64), Tensor::empty(shape, DType::int64)};
          for (int64_t at = 0; const int64_t row : rows) {
            const int64_t start =
                std::min(row * spacing_ * context_ + offset, tokens_.size() - context_ - 1);
            tokens_.copy(start, start + context_, &batch.inputs.mutable_data<int64_t>()[at]);
            tokens_.copy(start + 1, start + context_ + 1,
                         &batch.targets.mutable_data<int64_t>()[at]);
            at += context_;
          }
          return batch;
        });
  }

  SharedExamples sample() const override {
    constexpr int64_t most = 128;
    if (count_ <= most) return nullptr;
    return std::make_shared<Passages>(tokens_, context_, most, count_ / most);
  }

 private:
  data::Tokens tokens_;
  int64_t context_, count_, spacing_;
};

// logits: (N, T, vocabulary)        targets: (N, T)
Tensor next_token_loss(const Tensor& logits, const Tensor& targets, double smoothing) {
  return cross_entropy(reshape(logits, {targets.numel(), -1}), reshape(targets, {-1}),
                       {.label_smoothing = smoothing});
}

// Weights that do not say what their tokens are have bytes, if there are as many.
bool reads_bytes(const ModelFile& weights) {
  const std::string tokenizer = text_in(weights.metadata, "tokenizer");
  return tokenizer.empty() ? weights.options.vocabulary() == byte_values : tokenizer == "bytes";
}

data::Tokens tokenize(const data::Tokens& text, const data::Tokenizer& tokenizer) {
  require(tokenizer.size() <= 65'536, "the tokenizer has {} tokens, and the limit is 65,536",
          tokenizer.size());
  data::Tokens tokens{data::bytes_in_memory_or_on_disk({2 * text.size()}), 2};
  const std::span<uint8_t> bytes = tokens.bytes.mutable_data<uint8_t>();
  int64_t count = 0;
  tokenizer.encode(text.raw(), [&](int64_t token) {
    bytes[2 * count] = token % 256;
    bytes[2 * count++ + 1] = token / 256;
  });
  return tokens.part(0, count);
}

TaskData load_text(const DataRequest& request) {
  const DataChoice& choice = request.choice;
  const ModelFile* init = request.init;
  int64_t context = init != nullptr ? init->options.context() : default_context;
  require(choice.context <= context || init == nullptr || !init->size_of("positions", 0),
          "--context {} is more than the {} positions that the first weights have learned",
          choice.context, context);
  if (choice.context > 0) context = choice.context;
  int64_t vocabulary = choice.vocabulary;
  auto [name, train, test, notes] = read_tokens(choice.data, init, vocabulary);

  TaskData data;
  data.name = name;
  std::string tokenizer = init != nullptr ? text_in(init->metadata, "tokenizer") : "";
  if (train.width == 1) tokenizer = "bytes";
  if (!tokenizer.empty()) data.metadata["tokenizer"] = tokenizer;
  const auto bytes_of = [](const data::Tokens& tokens) {
    return std::as_bytes(std::span(tokens.raw()));
  };
  const std::string checksum = Checksum().add(bytes_of(train)).add(bytes_of(test)).hex();
  data.facts = {.data_checksum = checksum,
                .content = checksum,
                .input_shape = {context},
                .outputs = vocabulary};
  const int64_t test_limit = choice.test_limit > 0 ? choice.test_limit : default_test_passages;
  data.train = passages(train, context, choice.limit, "the training text of " + name);
  data.test = passages(test, context, test_limit, "the test text of " + name);

  // Neighbouring passages are alike, so those held out are the last, in one piece.
  const int64_t count = data.train->size();
  const int64_t held_out = choice.validation > 0
                               ? choice.validation
                               : std::min(request.held_out_of(count), default_test_passages);
  require(held_out < count, "--validation {} leaves none of the {} training passages", held_out,
          count);
  const int64_t cut = (count - held_out) * context;
  if (held_out > 0)
    data.validation = passages(train.part(cut, train.size()), context, held_out, name);
  if (held_out > 0 || choice.limit > 0)
    data.train = passages(train.part(0, cut + 1), context, 0, name);

  data::TextSample trained = init != nullptr ? text_sample_of(*init) : data::TextSample();
  trained.add(train.part(0, cut + 1).raw());
  data.metadata["trained_text"] = nlohmann::json(trained.hashes).dump();
  notes.push_back(trained.warning_for(test.raw()));
  for (const std::string& note : notes) {
    if (!note.empty()) request.on_note(note);
  }
  return data;
}

// Weights that do not record their sizes show them in their tensors.
void read_text_shapes(ModelFile& file) {
  const int64_t context = json_in<int64_t>(file.metadata, "context", "a number")
                              .value_or(file.size_of("positions", 0).value_or(default_context));
  require(context >= 1 && context <= 1'000'000,
          "its context should be from 1 to 1,000,000, and is {}", context);
  file.options.image_shape = {context};
  file.options.classes = file.size_of("tokens.weight", 0).value_or(byte_values);
}

SharedExamples random_passages(const ModelOptions& model, int64_t count) {
  const Shape shape = {count, model.context()};
  return tensor_examples(randint(0, model.vocabulary(), shape),
                         randint(0, model.vocabulary(), shape));
}

}  // namespace

SharedExamples passages(const data::Tokens& tokens, int64_t context, int64_t limit,
                        const std::string& what) {
  require(tokens.size() > context,
          "{} has {} tokens, and a passage needs {}. Give more text, or a smaller --context", what,
          tokens.size(), context + 1);
  const int64_t count = (tokens.size() - 1) / context;
  return std::make_shared<Passages>(tokens, context, limit > 0 ? std::min(count, limit) : count);
}

bool has_tokenizer(const ModelFile& weights) {
  return reads_bytes(weights) || !text_in(weights.metadata, "tokenizer").empty();
}

data::Tokenizer tokenizer_of(const ModelFile& weights) {
  require(
      has_tokenizer(weights),
      "{} has {} tokens and no tokenizer, so it reads only token files. For GPT-2, give a folder "
      "that also holds its config.json and tokenizer.json",
      weights.path.string(), weights.options.vocabulary());
  return data::Tokenizer(reads_bytes(weights) ? "" : weights.metadata.at("tokenizer"));
}

data::TextSample text_sample_of(const ModelFile& weights) {
  using Hashes = std::set<uint64_t>;
  return {json_in<Hashes>(weights.metadata, "trained_text", "a JSON list of numbers")
              .value_or(Hashes())};
}

data::Corpus read_tokens(const std::string& source, const ModelFile* weights, int64_t& vocabulary,
                         bool splits) {
  data::Corpus corpus = data::read_corpus(source, splits);
  if (weights != nullptr) {
    require(vocabulary == 0 || vocabulary == weights->options.vocabulary(),
            "{} has a vocabulary of {}. Leave --vocabulary out", weights->path.string(),
            weights->options.vocabulary());
    vocabulary = weights->options.vocabulary();
  }
  if (weights != nullptr && corpus.train.width == 1 && !reads_bytes(*weights)) {
    const data::Tokenizer tokenizer = tokenizer_of(*weights);
    for (data::Tokens* part : {&corpus.train, &corpus.test}) *part = tokenize(*part, tokenizer);
  }
  if (corpus.train.width == 1 && (vocabulary == 0 || vocabulary == byte_values)) {
    vocabulary = byte_values;
    return corpus;
  }
  const int64_t largest = std::max(corpus.train.largest(), corpus.test.largest());
  if (vocabulary == 0) vocabulary = largest + 1;
  require(largest < vocabulary, "{} has the token {}, which is outside a vocabulary of {}", source,
          largest, vocabulary);
  return corpus;
}

Task language_modelling() {
  const auto objective = [](const Recipe& recipe) {
    return Objective{
        [smoothing = recipe.label_smoothing](const Tensor& logits, const Tensor& targets) {
          return next_token_loss(logits, targets, smoothing);
        }};
  };
  const auto empty_batch = [](const ModelOptions& model, int64_t count) {
    const Tensor tokens = Tensor::empty({count, model.context()}, DType::int64);
    return Minibatch{tokens, tokens};
  };
  const auto usual_shapes = [](const DataChoice& choice) {
    return DataFacts{.input_shape = {choice.context > 0 ? choice.context : default_context},
                     .outputs = choice.vocabulary > 0 ? choice.vocabulary : byte_values};
  };
  const auto record_inputs = [](const ModelOptions& model) {
    require(model.image_shape.size() == 1,
            "make_model: a language model's image_shape is its context, such as {{64}}, and not {}",
            model.image_shape);
    return Metadata{{"context", std::to_string(model.context())}};
  };
  return {.example = "passage",
          .metric = {.unit = "nats"},
          .objective = objective,
          .load = load_text,
          .empty_batch = empty_batch,
          .noise = random_passages,
          .describe_inputs = read_text_shapes,
          .record_inputs = record_inputs,
          .usual_shapes = usual_shapes,
          .claims = data::is_corpus};
}

}  // namespace wick
