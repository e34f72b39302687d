#include <algorithm>
#include <cstdint>
#include <map>
#include <span>

#include <wick/core/require.hpp>
#include <wick/data/codecs.hpp>

namespace wick::data {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view format;
};

constexpr Signature readable[]{{0, png_signature, "PNG"}, {0, jpeg_signature, "JPEG"},
                               {0, "BM", "BMP"},          {0, "GIF8", "GIF"},
                               {0, "P5", "PGM"},          {0, "P6", "PPM"},
                               {8, "WEBP", "WebP"},       {0, "II*\0"sv, "TIFF"},
                               {0, "MM\0*"sv, "TIFF"},    {0, "II+\0"sv, "TIFF"},
                               {0, "MM\0+"sv, "TIFF"},    {4, "ftyphe", "HEIF"},
                               {4, "ftypmif", "HEIF"},    {4, "ftypmsf", "HEIF"},
                               {4, "ftypavi", "HEIF"}};

constexpr Signature unreadable[]{{4, "JXL ", "JPEG XL"},      {0, "\xff\x0a", "JPEG XL"},
                                 {4, "jP  ", "JPEG 2000"},    {0, "P2", "plain-text PGM"},
                                 {0, "P3", "plain-text PPM"}, {0, "<svg", "SVG"}};

std::string_view format_of(std::string_view bytes, std::span<const Signature> signatures) {
  for (const auto& [offset, signature, format] : signatures) {
    if (bytes.substr(std::min(offset, bytes.size())).starts_with(signature)) return format;
  }
  return {};
}

// A JPEG is a run of segments: 0xff, a marker, two bytes of length, and data. Pixels follow the
// segment that starts a scan.
constexpr uint8_t start_of_scan = 0xda;
constexpr uint8_t end_of_image = 0xd9;

// Calls `visit` with each segment's marker and bytes, which for a scan include its pixels.
template <class Visit>
void for_each_jpeg_segment(std::string_view bytes, const Visit& visit) {
  for (size_t at = next_jpeg_marker(bytes, 2); at < bytes.size();) {
    const auto marker = static_cast<uint8_t>(bytes[at + 1]);
    if (marker == end_of_image) return visit(marker, bytes.substr(at, 2));
    const size_t end = at + 2 + big_endian(bytes.substr(at + 2, 2));
    const size_t next = next_jpeg_marker(bytes, end);
    std::string_view segment = bytes.substr(at, (marker == start_of_scan ? next : end) - at);
    while (marker == start_of_scan && segment.ends_with('\xff')) segment.remove_suffix(1);
    visit(marker, segment);
    at = next;
  }
}

// A sound kind of a readable format that stb does not decode, or else nothing.
std::string_view unsupported_kind(std::string_view bytes, std::string_view reason) {
  static const std::map<std::string_view, std::string_view> by_reason{
      {"BMP RLE", "a BMP with run-length compression"},
      {"BMP JPEG/PNG", "a BMP that wraps a JPEG or a PNG"},
      {"unknown BMP", "a BMP with a rare kind of header"},
      {"bad offset", "a true-colour BMP with a palette or a gap before its pixels"},
      {"too many codes", "a GIF that goes on with a full code table"},
      {"only 8-bit", "a JPEG with more than 8 bits a channel"},
      {"no header height", "a JPEG that gives its height after its pixels"}};
  std::string_view kind = by_reason.contains(reason) ? by_reason.at(reason) : "";
  if (!bytes.starts_with(jpeg_signature)) return kind;
  for_each_jpeg_segment(bytes, [&](uint8_t marker, std::string_view) {
    if (marker == 0xc3) kind = "a lossless JPEG";
    if (marker >= 0xc5 && marker <= 0xc7) kind = "a hierarchical JPEG";
    if (marker >= 0xc9 && marker <= 0xcf) kind = "a JPEG with arithmetic coding";
  });
  return kind;
}

}  // namespace

std::string_view picture_format(std::string_view bytes) { return format_of(bytes, readable); }

size_t big_endian(std::string_view digits) {
  size_t number = 0;
  for (const uint8_t digit : digits) number = 256 * number + digit;
  return number;
}

// A chunk is four bytes of length, four of type, data, and four of checksum.
std::vector<PngChunk> png_chunks(std::string_view bytes) {
  std::vector<PngChunk> chunks;
  if (!bytes.starts_with(png_signature)) return chunks;
  for (size_t at = png_signature.size(); at + 8 < bytes.size();) {
    const std::string_view contents = bytes.substr(at + 8, big_endian(bytes.substr(at, 4)));
    const size_t end = at + 8 + contents.size();
    chunks.push_back({bytes.substr(at + 4, 4), contents, big_endian(bytes.substr(end, 4))});
    at = end + 4;
  }
  return chunks;
}

// Among pixels, 0xff 0x00 stands for 0xff, and the markers 0xd0 to 0xd7 only restart the coding.
size_t next_jpeg_marker(std::string_view bytes, size_t from) {
  for (size_t at = bytes.find('\xff', from); at < bytes.size() - 1;
       at = bytes.find('\xff', at + 1)) {
    const auto marker = static_cast<uint8_t>(bytes[at + 1]);
    if (marker >= 0xc0 && marker != 0xff && (marker < 0xd0 || marker > 0xd7)) return at;
  }
  return bytes.size();
}

std::string without_jpeg_padding(std::string_view bytes) {
  std::string plain(jpeg_signature);
  plain.reserve(bytes.size());
  for_each_jpeg_segment(bytes, [&](uint8_t, std::string_view segment) { plain += segment; });
  return plain;
}

std::string_view find_jpeg_segment(std::string_view bytes, uint8_t marker) {
  std::string_view found;
  for_each_jpeg_segment(bytes, [&](uint8_t each, std::string_view segment) {
    if (each == marker && found.empty()) found = segment;
  });
  return found;
}

void fail_to_decode(std::string_view bytes, const std::string& file, const char* reason,
                    bool ended_early) {
  require(!bytes.empty(), "{} is empty", file);
  if (const std::string_view format = format_of(bytes, readable); !format.empty()) {
    require(!ended_early, "{} is truncated: it ends before its last pixel", file);
    if (!reason) reason = "it cannot be decoded";
    const std::string_view kind = unsupported_kind(bytes, reason);
    require(kind.empty(), "{} is {}, which wick cannot read. Convert it to PNG", file, kind);
    fail("{} is a truncated, damaged or unusual {} file ({})", file, format, reason);
  }
  const std::string_view format = format_of(bytes, unreadable);
  require(format.empty(), "{} is a {} picture, which wick cannot read. Convert it to PNG or JPEG",
          file, format);
  const size_t start = bytes.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  require(start == std::string_view::npos || bytes[start] != '<',
          "{} is a web page (HTML or XML), not a picture. Download the picture itself", file);
  fail(
      "{} is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP, GIF, PGM or PPM picture. Convert it to "
      "one",
      file);
}

}  // namespace wick::data
