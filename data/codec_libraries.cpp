#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include <dlfcn.h>

#include <wick/core/require.hpp>
#include <wick/core/support/memory_limit.hpp>
#include <wick/data/codecs.hpp>

#ifdef WICK_WEBPDEMUX_LIBRARY
#include <webp/demux.h>
#endif
#ifdef WICK_TIFF_LIBRARY
#include <tiffio.h>
#endif
#ifdef WICK_HEIF_LIBRARY
#include <libheif/heif.h>
#endif

#define WICK_FROM(library, function) \
  reinterpret_cast<decltype(&(function))>(load_symbol(library, #function))

namespace wick::data {
namespace {

[[maybe_unused]] void* load_symbol(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_LAZY);  // which is quick from the second time on
  void* const symbol = handle ? dlsym(handle, name) : nullptr;
  if (!symbol) fail("{}. Install that library, or convert the pictures to PNG", dlerror());
  return symbol;
}

[[noreturn, maybe_unused]] void fail_without(const char* package, const std::string& file) {
  fail(
      "{} needs a library that this build lacks. Convert it to PNG, or install {} and build wick "
      "again, without WICK_HEADER_ONLY_DEPENDENCIES",
      file, package);
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Takes RGBA of a byte each, with `stride` bytes from one row to the next.
[[maybe_unused]] void widen(const uint8_t* rgba, int64_t stride, Raster& raster) {
  const auto [width, height] = raster.extent;
  raster.rgba.resize(4 * width * height);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t i = 0; i < 4 * width; ++i) {
      raster.rgba[4 * width * y + i] = 257 * rgba[stride * y + i];
    }
  }
}

[[maybe_unused]] void divide_by_alpha(std::vector<uint16_t>& rgba) {
  for (size_t i = 0; i < rgba.size(); ++i) {
    const int64_t alpha = rgba[i | 3];
    if (i % 4 < 3 && alpha > 0)
      rgba[i] = std::min<int64_t>(65535, int64_t{65535} * rgba[i] / alpha);
  }
}

}  // namespace

#ifdef WICK_WEBPDEMUX_LIBRARY
#define WICK_WEBP(function) WICK_FROM(WICK_WEBPDEMUX_LIBRARY, function)

Raster read_webp(std::string_view bytes, const std::string& file, bool with_pixels) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const Owned<WebPDemuxer> chunks(
      WICK_WEBP(WebPDemuxInternal)(&data, 0, nullptr, WEBP_DEMUX_ABI_VERSION),
      WICK_WEBP(WebPDemuxDelete));
  require(chunks != nullptr, "{} is a truncated or damaged WebP file", file);
  Raster raster{.extent = {WICK_WEBP(WebPDemuxGetI)(chunks.get(), WEBP_FF_CANVAS_WIDTH),
                           WICK_WEBP(WebPDemuxGetI)(chunks.get(), WEBP_FF_CANVAS_HEIGHT)}};
  if (WebPChunkIterator exif; WICK_WEBP(WebPDemuxGetChunk)(chunks.get(), "EXIF", 1, &exif) != 0) {
    raster.exif.assign(exif.chunk.bytes, exif.chunk.bytes + exif.chunk.size);
  }
  if (!with_pixels) return raster;

  // To this decoder, a still picture is an animation of one frame.
  const Owned<WebPAnimDecoder> frames(
      WICK_WEBP(WebPAnimDecoderNewInternal)(&data, nullptr, WEBP_DEMUX_ABI_VERSION),
      WICK_WEBP(WebPAnimDecoderDelete));
  uint8_t* rgba = nullptr;
  int time = 0;
  require(frames && WICK_WEBP(WebPAnimDecoderGetNext)(frames.get(), &rgba, &time) != 0,
          "{} is a truncated or damaged WebP file", file);
  widen(rgba, 4 * raster.extent.width, raster);
  return raster;
}

#else
Raster read_webp(std::string_view, const std::string& file, bool) {
  fail_without("libwebp-dev", file);
}
#endif

#ifdef WICK_HEIF_LIBRARY
#define WICK_HEIF(function) WICK_FROM(WICK_HEIF_LIBRARY, function)

// libheif turns the picture upright as the container says. An EXIF tag only repeats that.
Raster read_heif(std::string_view bytes, const std::string& file, bool with_pixels) {
  const auto check = [&](const heif_error& error) {
    require(error.code == heif_error_Ok,
            "{} is a truncated, damaged or unusual HEIC or AVIF file ({})", file,
            error.message ? error.message : "");
  };
  const Owned<heif_context> context(WICK_HEIF(heif_context_alloc)(), WICK_HEIF(heif_context_free));
  check(WICK_HEIF(heif_context_read_from_memory_without_copy)(context.get(), bytes.data(),
                                                              bytes.size(), nullptr));
  heif_image_handle* handle = nullptr;
  check(WICK_HEIF(heif_context_get_primary_image_handle)(context.get(), &handle));
  const Owned<const heif_image_handle> own_handle(handle, WICK_HEIF(heif_image_handle_release));
  Raster raster{.extent = {WICK_HEIF(heif_image_handle_get_width)(handle),
                           WICK_HEIF(heif_image_handle_get_height)(handle)}};
  if (!with_pixels) return raster;

  heif_image* image = nullptr;
  check(WICK_HEIF(heif_decode_image)(handle, &image, heif_colorspace_RGB,
                                     heif_chroma_interleaved_RGBA, nullptr));
  const Owned<const heif_image> own_image(image, WICK_HEIF(heif_image_release));
  raster.extent = {WICK_HEIF(heif_image_get_width)(image, heif_channel_interleaved),
                   WICK_HEIF(heif_image_get_height)(image, heif_channel_interleaved)};
  int stride = 0;
  const uint8_t* rgba =
      WICK_HEIF(heif_image_get_plane_readonly)(image, heif_channel_interleaved, &stride);
  require(rgba != nullptr, "{} is damaged: it has no pixels", file);
  widen(rgba, stride, raster);
  if (WICK_HEIF(heif_image_handle_is_premultiplied_alpha)(handle) != 0)
    divide_by_alpha(raster.rgba);
  return raster;
}

#else
Raster read_heif(std::string_view, const std::string& file, bool) {
  fail_without("libheif-dev", file);
}
#endif

#ifdef WICK_TIFF_LIBRARY
#define WICK_TIFF(function) WICK_FROM(WICK_TIFF_LIBRARY, function)

namespace {

// An open TIFF file in memory.
class Tiff {
 public:
  Tiff(std::string_view bytes, std::string_view file) : bytes_(bytes), file_(file) {
    [[maybe_unused]] static const bool quiet = [] {  // libtiff would print them
      WICK_TIFF(TIFFSetWarningHandler)(nullptr);
      WICK_TIFF(TIFFSetErrorHandler)([](const char*, const char* format, va_list arguments) {
        std::vsnprintf(reason.data(), reason.size(), format, arguments);
      });
      return true;
    }();
    reason = {};
    const auto size = [](void* self) -> toff_t { return static_cast<Tiff*>(self)->bytes_.size(); };
    handle_.reset(WICK_TIFF(TIFFClientOpen)(
        "TIFF", "rm", this, read, read, seek, [](void*) { return 0; }, size, nullptr, nullptr));
    check(handle_ != nullptr);
  }

  TIFF* get() const { return handle_.get(); }

  template <class T = uint16_t>
  T field(uint32_t tag, T value = 0) const {
    WICK_TIFF(TIFFGetFieldDefaulted)(get(), tag, &value);
    return value;
  }

  void check(bool succeeded) const {
    require(succeeded, "{} is a truncated, damaged or unusual TIFF file ({})", file_,
            reason.data());
  }

 private:
  static tmsize_t read(void* self, void* buffer, tmsize_t wanted) {
    Tiff& tiff = *static_cast<Tiff*>(self);
    const size_t count = tiff.bytes_.copy(static_cast<char*>(buffer), wanted,
                                          std::min(tiff.at_, tiff.bytes_.size()));
    tiff.at_ += count;
    return static_cast<tmsize_t>(count);
  }
  static toff_t seek(void* self, toff_t offset, int from) {
    Tiff& tiff = *static_cast<Tiff*>(self);
    if (from != SEEK_SET) offset += from == SEEK_CUR ? tiff.at_ : tiff.bytes_.size();
    return tiff.at_ = offset;
  }

  static inline thread_local std::array<char, 200> reason;
  std::string_view bytes_, file_;
  size_t at_ = 0;
  Owned<TIFF> handle_{nullptr, WICK_TIFF(TIFFClose)};
};

// Copies the first `bands` samples of each pixel to the first of its four channels. A file stores
// them in tiles, or in strips as wide as the picture, which hold either all bands or one.
void copy_tiff_samples(const Tiff& tiff, int bands, Raster& raster, const std::string& file) {
  const auto [width, height] = raster.extent;
  const bool tiled = WICK_TIFF(TIFFIsTiled)(tiff.get()) != 0;
  const int64_t columns = tiled ? tiff.field<uint32_t>(TIFFTAG_TILEWIDTH) : width;
  const int64_t rows = tiff.field<uint32_t>(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const bool planar = tiff.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const int64_t step = planar ? 1 : tiff.field(TIFFTAG_SAMPLESPERPIXEL);
  const tmsize_t size = (tiled ? WICK_TIFF(TIFFTileSize) : WICK_TIFF(TIFFStripSize))(tiff.get());
  tiff.check(size > 0 && columns > 0 && rows > 0);
  if (size > 4 << 20) require_memory(static_cast<double>(size), "decoding " + file);
  std::vector<uint16_t> block(size / 2 + 1);
  const auto* narrow = reinterpret_cast<const uint8_t*>(block.data());
  const auto read = tiled ? WICK_TIFF(TIFFReadEncodedTile) : WICK_TIFF(TIFFReadEncodedStrip);

  const int64_t across = (width + columns - 1) / columns;
  const int64_t down = (height + rows - 1) / rows;
  for (int64_t b = 0; b < across * down * (planar ? bands : 1); ++b) {
    tiff.check(read(tiff.get(), b, block.data(), size) > 0);
    const int64_t left = b % across * columns;
    const int64_t top = b / across % down * rows;
    const int64_t plane = b / (across * down);
    for (int64_t y = 0; y < std::min(rows, height - top); ++y) {
      for (int64_t x = 0; x < std::min(columns, width - left); ++x) {
        uint16_t* pixel = &raster.rgba[4 * ((top + y) * width + left + x) + plane];
        for (int64_t c = 0, at = (y * columns + x) * step; c < (planar ? 1 : bands); ++c, ++at) {
          pixel[c] = raster.has_16_bits ? block[at] : 257 * narrow[at];
        }
      }
    }
  }
}

}  // namespace

Raster read_tiff(std::string_view bytes, const std::string& file, bool with_pixels) {
  const Tiff tiff(bytes, file);
  const int bits = tiff.field(TIFFTAG_BITSPERSAMPLE);
  const int samples = tiff.field(TIFFTAG_SAMPLESPERPIXEL);
  const int kind = tiff.field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const bool grey = kind == PHOTOMETRIC_MINISBLACK || kind == PHOTOMETRIC_MINISWHITE;
  uint16_t extras = 0;
  const uint16_t* extra_kinds = nullptr;
  WICK_TIFF(TIFFGetFieldDefaulted)(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &extra_kinds);
  const int alpha = extras > 0 ? extra_kinds[0] : EXTRASAMPLE_UNSPECIFIED;
  const int bands = (grey ? 1 : 3) + (alpha == EXTRASAMPLE_UNSPECIFIED ? 0 : 1);
  require(tiff.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_UINT && bits <= 16,
          "{} is a TIFF of floating-point, signed or 32-bit values, which have no black and white. "
          "Scale all the pictures alike, to unsigned values of 8 or 16 bits",
          file);
  require(!grey || samples == bands,
          "{} is a TIFF with {} bands, and does not say which to show. Save it as RGB or grey",
          file, samples);

  const int64_t width = tiff.field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  const int64_t height = tiff.field<uint32_t>(TIFFTAG_IMAGELENGTH);
  Raster raster{.extent = {width, height},
                .orientation = tiff.field(TIFFTAG_ORIENTATION),
                .has_16_bits = bits == 16};
  if (!with_pixels) return raster;

  // libtiff's own conversion serves palettes, CMYK and the like, but loses the low bits.
  if (!(grey || kind == PHOTOMETRIC_RGB) || bits % 8 != 0 || samples < bands) {
    std::vector<uint32_t> packed(width * height);
    tiff.check(WICK_TIFF(TIFFReadRGBAImageOriented)(tiff.get(), width, height, packed.data(),
                                                    raster.orientation, 1) != 0);
    widen(reinterpret_cast<const uint8_t*>(packed.data()), 4 * width, raster);
    return raster;
  }
  raster.rgba.assign(4 * width * height, 65535);
  copy_tiff_samples(tiff, bands, raster, file);
  for (size_t i = 0; grey && i < raster.rgba.size(); i += 4) {
    uint16_t* pixel = &raster.rgba[i];
    pixel[3] = pixel[1];
    std::fill_n(pixel, 3, kind == PHOTOMETRIC_MINISWHITE ? 65535 - pixel[0] : +pixel[0]);
  }
  if (alpha == EXTRASAMPLE_ASSOCALPHA) divide_by_alpha(raster.rgba);
  return raster;
}

#else
Raster read_tiff(std::string_view, const std::string& file, bool) {
  fail_without("libtiff-dev", file);
}
#endif

}  // namespace wick::data
