#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <set>

#include <nlohmann/json.hpp>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/core/support/text.hpp>
#include <wick/layers/safetensors.hpp>

namespace wick {
namespace {

using nlohmann::json;

static_assert(std::endian::native == std::endian::little, "tensors are copied byte for byte");

constexpr uint64_t max_header_bytes = 100'000'000;  // as in the format's own library
constexpr size_t max_axes = 32;
constexpr size_t length_bytes = sizeof(uint64_t);
constexpr const char* metadata_key = "__metadata__";

// A sign, 5 bits of exponent and 10 of fraction.
struct Float16 {
  uint16_t bits;

  explicit operator float() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    float magnitude = std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
    if (exponent == 0) magnitude = std::ldexp(static_cast<float>(fraction), -24);
    if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
    return (bits >> 15) != 0 ? -magnitude : magnitude;
  }
};

// The upper half of a float32.
struct BFloat16 {
  uint16_t bits;

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

template <class Stored, class Held>
Tensor decode_elements(const Shape& shape, const char* bytes) {
  Tensor tensor = Tensor::empty(shape, dtype_of<Held>());
  for (Held& element : tensor.mutable_data<Held>()) {
    Stored stored;
    std::memcpy(&stored, bytes, sizeof stored);  // the bytes need not be aligned
    bytes += sizeof stored;
    element = static_cast<Held>(stored);  // NOLINT(bugprone-signed-char-misuse): I8 is a number
  }
  return tensor;
}

struct StoredType {
  std::string_view name;
  int64_t size;
  DType held_as;
  Tensor (*decode)(const Shape&, const char*);
};

template <class Stored, class Held>
constexpr StoredType stored_type(std::string_view name) {
  return {name, sizeof(Stored), dtype_of<Held>(), decode_elements<Stored, Held>};
}

// The first row for each of wick's dtypes is the one that is written.
constexpr std::array stored_types{
    stored_type<float, float>("F32"),      stored_type<double, double>("F64"),
    stored_type<int64_t, int64_t>("I64"),  stored_type<uint8_t, uint8_t>("U8"),
    stored_type<Float16, float>("F16"),    stored_type<BFloat16, float>("BF16"),
    stored_type<int32_t, int64_t>("I32"),  stored_type<int16_t, int64_t>("I16"),
    stored_type<int8_t, int64_t>("I8"),    stored_type<uint32_t, int64_t>("U32"),
    stored_type<uint16_t, int64_t>("U16"), stored_type<uint8_t, uint8_t>("BOOL"),
};

template <class T>
void append_elements(const Tensor& tensor, std::string& bytes) {
  if (tensor.dtype() != dtype_of<T>()) return;
  const auto elements = tensor.data<T>();
  bytes.append(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
}

// Names what people most often have in place of a safetensors file.
void refuse_other_formats(std::string_view bytes, const std::string& file) {
  require(!bytes.empty(), "{} is empty", file);
  const size_t start = bytes.find_first_not_of(" \t\r\n", length_bytes);
  if (start != std::string_view::npos && bytes[start] == '{') return;
  require(!bytes.starts_with("PK\3\4") && !bytes.starts_with('\x80'),
          "{} is a pickled PyTorch file. The wick command that `pip install .` makes from wick's "
          "source reads those. Or save the state_dict with safetensors.torch.save_file",
          file);
  require(!bytes.starts_with("version https://git-lfs"),
          "{} is a Git LFS pointer, not the weights. Fetch them with: git lfs pull", file);
  require(!bytes.starts_with('<'), "{} is a web page, not a safetensors file", file);
  require(start != std::string_view::npos, "{} is truncated: it ends before its header", file);
  fail("{} is not a safetensors file", file);
}

struct Entry {
  std::string name;
  const StoredType* type = nullptr;
  Shape shape;
  int64_t begin = 0, end = 0;
};

// `where` names the file and the tensor.
Shape read_sizes(const json& list, const std::string& where) {
  require(list.is_array() && list.size() <= max_axes, "{} needs lists of at most {} sizes", where,
          max_axes);
  Shape sizes;
  for (const json& size : list) {
    require(size.is_number_unsigned() && size.get<int64_t>() >= 0, "{} has the impossible size {}",
            where, size.dump());
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

Entry read_entry(const std::string& name, const json& fields, int64_t data_bytes,
                 const std::string& file) {
  const std::string where = fmt::format("{}: tensor '{}'", file, name);
  const auto dtype = fields.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(stored_types, dtype, &StoredType::name);
  require(type != stored_types.end(), "{} has the type {}, which wick cannot read. Save it as F32",
          where, dtype);
  const Shape shape = read_sizes(fields.at("shape"), where);
  const Shape offsets = read_sizes(fields.at("data_offsets"), where);
  require(offsets.size() == 2, "{} needs two data_offsets", where);

  // In doubles, which cannot overflow as integers would, and are exact for any real file.
  auto claimed = static_cast<double>(type->size);
  for (const int64_t size : shape) claimed *= static_cast<double>(std::max<int64_t>(size, 1));
  require(claimed < 0x1p53, "{} claims the shape {}, which would take {}", where, shape,
          format_bytes(claimed));
  require(offsets[1] - offsets[0] == numel(shape) * type->size,
          "{} has the shape {} of {}, which does not fit its {} bytes", where, shape, dtype,
          offsets[1] - offsets[0]);
  require(offsets[1] <= data_bytes,
          "{} is truncated: tensor '{}' ends at byte {} of the data, and there are only {}", file,
          name, offsets[1], data_bytes);
  return {name, type, shape, offsets[0], offsets[1]};
}

NamedTensors decode_tensors(std::vector<Entry> entries, std::string_view data,
                            const std::string& file) {
  std::ranges::stable_sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
  int64_t position = 0;
  int64_t held_bytes = 0;
  for (const Entry& entry : entries) {
    require(entry.begin == position, "{} is damaged: tensor '{}' overlaps another or follows a gap",
            file, entry.name);
    position = entry.end;
    held_bytes += numel(entry.shape) * element_size(entry.type->held_as);
  }
  require(position == std::ssize(data), "{} is damaged: {} bytes follow its last tensor", file,
          std::ssize(data) - position);
  require_memory(static_cast<double>(held_bytes), "loading " + file);

  NamedTensors tensors;
  for (const Entry& entry : entries) {
    tensors.push_back({entry.name, entry.type->decode(entry.shape, data.data() + entry.begin)});
  }
  return tensors;
}

// Any part of a network may have been wrapped, and more than once.
std::string without_wrappers(std::string_view name) {
  std::string bare;
  while (const size_t length = name.find('.') + 1) {
    const std::string_view part = name.substr(0, length);
    if (part != "module." && part != "_orig_mod.") bare += part;
    name.remove_prefix(length);
  }
  return bare.append(name);
}

}  // namespace

std::string encode_safetensors(NamedTensors tensors, const Metadata& metadata) {
  for (const auto& [name, tensor] : tensors) {
    require(tensor.defined(), "cannot save '{}', which is an undefined tensor", name);
  }
  // With the widest elements first, every tensor is aligned for readers that map the file.
  std::ranges::stable_sort(tensors, std::greater(),
                           [](const NamedTensor& t) { return element_size(t.tensor.dtype()); });

  json header = {{metadata_key, metadata}};
  int64_t data_bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    require(!header.contains(name), "cannot save two things under the name '{}'", name);
    const auto* type = std::ranges::find(stored_types, tensor.dtype(), &StoredType::held_as);
    const int64_t end = data_bytes + tensor.numel() * type->size;
    header[name] = {
        {"dtype", type->name}, {"shape", tensor.shape()}, {"data_offsets", {data_bytes, end}}};
    data_bytes = end;
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  while (text.size() % length_bytes != 0) text += ' ';
  const uint64_t length = text.size();
  require(length <= max_header_bytes, "the names and metadata take {} bytes, and the limit is {}",
          length, max_header_bytes);

  std::string bytes(reinterpret_cast<const char*>(&length), length_bytes);
  bytes.reserve(length_bytes + length + data_bytes);
  bytes += text;
  for (const NamedTensor& named : tensors) {
    const Tensor tensor = named.tensor.detach().to(Device::cpu());
    append_elements<float>(tensor, bytes);
    append_elements<double>(tensor, bytes);
    append_elements<int64_t>(tensor, bytes);
    append_elements<uint8_t>(tensor, bytes);
  }
  return bytes;
}

WeightFile decode_safetensors(std::string_view bytes, const std::string& file) {
  refuse_other_formats(bytes, file);
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), length_bytes);
  bytes.remove_prefix(length_bytes);
  require_at_most(static_cast<double>(length), max_header_bytes, file + " claims a header of");
  require(length <= bytes.size(), "{} is truncated: it ends inside its header", file);
  const std::string_view text = bytes.substr(0, length);
  const std::string_view data = bytes.substr(length);
  require(json_depth(text) <= 8, "{} is damaged: its header is nested too deeply", file);
  require_memory(32 * static_cast<double>(length), "the header of " + file);

  Metadata metadata;
  std::vector<Entry> entries;
  try {
    const json header = json::parse(text);
    for (const auto& item : header.items()) {
      if (item.key() != metadata_key) {
        entries.push_back(read_entry(item.key(), item.value(), std::ssize(data), file));
      } else if (!item.value().is_null()) {
        item.value().get_to(metadata);
      }
    }
  } catch (const json::exception& error) {
    fail("{} has a damaged header: {:.200}", file, error.what());
  }
  return {decode_tensors(std::move(entries), data, file), metadata};
}

void remove_wrapper_prefixes(NamedTensors& tensors, const NamedTensors& own) {
  std::set<std::string> own_names;
  std::map<std::string, std::string> by_bare_name;
  for (const NamedTensor& named : own) {
    own_names.insert(named.name);
    by_bare_name.emplace(without_wrappers(named.name), named.name);
  }
  for (NamedTensor& named : tensors) {
    if (own_names.contains(named.name)) continue;
    named.name = without_wrappers(named.name);
    if (by_bare_name.contains(named.name)) named.name = by_bare_name[named.name];
  }
  // AveragedModel counts the models in its average.
  std::erase_if(tensors, [&](const NamedTensor& named) {
    return named.name == "n_averaged" && !own_names.contains(named.name);
  });
}

}  // namespace wick
