#include <algorithm>

#include <wick/core/random.hpp>
#include <wick/data/picture.hpp>
#include <wick/tests/data/drawings.hpp>

namespace wick::test {
namespace {

using namespace std::string_literals;

using Pixels = std::vector<uint8_t>;

Pixels decode(const std::string& bytes, int64_t size = 32, int64_t channels = 3,
              const Framing& framing = {}) {
  Pixels pixels(size * size * channels);
  data::decode_picture(bytes, "p", size, channels, pixels, framing);
  return pixels;
}

int largest_difference(const std::string& one, const std::string& other,
                       const Framing& framing = {.crop = 1}) {
  const Pixels a = decode(picture(one), 32, 3, framing);
  const Pixels b = decode(picture(other), 32, 3, framing);
  int largest = 0;
  for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

TEST_CASE("every form of a picture gives the pixels that a viewer shows") {
  const Pixels colour = decode(picture("colour.png"));
  CHECK(Pixels(&colour[(2 * 32 + 6) * 3], &colour[(2 * 32 + 7) * 3]) == Pixels{48, 16, 216});
  for (const std::string name :
       {"colour.bmp", "colour.ppm", "rgba.png", "palette.png", "palette.gif"}) {
    CHECK_MESSAGE(largest_difference("colour.png", name) == 0, name);
  }
  for (const std::string name : {"baseline.jpg", "progressive.jpg", "cmyk.jpg"}) {
    CHECK_MESSAGE(largest_difference("colour.png", name) <= 5, name);
  }
  for (const std::string name : {"grey.png", "grey-alpha.png", "grey-16.png"}) {
    CHECK_MESSAGE(largest_difference("grey-as-rgb.png", name) == 0, name);
  }
  CHECK(decode(picture("grey.png"), 32, 1)[70] == decode(picture("colour.png"), 32, 1)[70]);
  CHECK(decode(picture("40000.png"))[0] / 255.0 == doctest::Approx(0.61).epsilon(0.003));
  CHECK(decode(picture("clear.png"), 2) ==
        Pixels{255, 255, 255, 127, 127, 255, 255, 255, 255, 127, 127, 255});
}

TEST_CASE("all of a picture is scaled to the square") {
  CHECK(decode("P5 3 1 255\naad", 1, 1) == Pixels{'b'});
  CHECK(decode("P5 1 2 255\naz", 2, 1) == Pixels{'a', 'a', 'z', 'z'});
  // Scaling down averages, rather than picks.
  std::string stripes = "P5 64 64 255\n";
  for (int i = 0; i < 64 * 64; ++i) stripes += static_cast<char>(i % 2 * 200);
  CHECK(decode(stripes, 4, 1)[5] == 100);
}

TEST_CASE("a photo in any EXIF orientation is turned upright") {
#ifdef WICK_HEADER_ONLY_DEPENDENCIES
  CHECK_ERROR("WICK_HEADER_ONLY_DEPENDENCIES", decode(picture("exif-6.jpg")));
#else
  for (int orientation = 1; orientation <= 8; ++orientation) {
    CAPTURE(orientation);
    CHECK(largest_difference("colour.png", fmt::format("exif-{}.jpg", orientation)) <= 10);
    CHECK(largest_difference("exif-1.jpg", fmt::format("exif-{}.jpg", orientation), {}) <= 10);
  }
  CHECK(largest_difference("colour.png", "exif-6.png") <= 10);
#endif
}

TEST_CASE("what cannot be decoded is named with the reason") {
  CHECK_ERROR("p is empty", decode(""));
  CHECK_ERROR("p is a JPEG XL picture", decode("1234JXL ...."));
  CHECK_ERROR("p is a web page", decode("\n<!DOCTYPE html><html>"));
  CHECK_ERROR("p is not a JPEG, PNG", decode("some words"));
  CHECK_ERROR("p is a plain-text PGM picture", decode("P2 1 1 255\n7"));
  CHECK_ERROR("do not run to 255", decode("P5 1 1 15\n\x0f"));
  CHECK_ERROR("do not run to 255", decode("P5 1 1 65535\nab"));
  CHECK(decode("P5\n# Created by GIMP\n1 1\n255\na", 1, 1) == Pixels{'a'});
  CHECK_ERROR("claims 2130706464×2130706464 pixels",
              decode(picture("colour.png").replace(16, 1, "\x7f").replace(20, 1, "\x7f")));
  for (const std::string name : {"colour.png", "colour.bmp", "colour.ppm", "palette.gif",
                                 "baseline.jpg", "progressive.jpg"}) {
    const std::string whole = picture(name);
    for (size_t size = 12; size + 12 < whole.size(); size += 7) {
      CAPTURE(name);
      CAPTURE(size);
      CHECK_ERROR("truncated", decode(whole.substr(0, size)));
    }
  }
}

TEST_CASE("scaling gives Pillow's pixels, also at the edges") {
  for (const int size : {5, 32, 150}) {
    const Pixels scaled = decode(picture("framed.png"), size);
    const Pixels pillow = decode(picture(fmt::format("framed-{}.png", size)), size);
    CHECK(std::ranges::equal(scaled, pillow, [](int a, int b) { return std::abs(a - b) <= 1; }));
  }
}

TEST_CASE("a picture is framed as its network wants: bicubic, cropped closer, or whole") {
  const auto framed = [](const std::string& bytes, int64_t size, const Framing& framing) {
    return decode(bytes, size, 3, framing);
  };
  CHECK(std::ranges::equal(framed(picture("framed.png"), 32, {.bicubic = true}),
                           decode(picture("framed-bicubic.png")),
                           [](int a, int b) { return std::abs(a - b) <= 1; }));
  CHECK(framed("P5 3 3 255\nzzzzazzzz", 1, {.crop = 0.34}) == Pixels(3, 'a'));
  // torchvision rounds half a margin to the even number: 0.5 down, and 1.5 up.
  CHECK(framed("P5 4 2 255\nabcdefgh", 1, {.crop = 0.5}) == Pixels(3, 'c'));
  CHECK(framed("P5 3 1 255\naad", 1, {.crop = 1}) == Pixels(3, 'a'));
  CHECK(framed("P5 3 1 255\naad", 1, {.crop = std::nullopt}) == Pixels(3, 'b'));
}

TEST_CASE("a white drawing on a clear ground is shown on black") {
  CHECK(decode(picture("white-on-clear.png"), 2, 1) == Pixels{0, 255, 128, 0});
}

TEST_CASE("a narrow band of 16-bit values keeps its shades") {
  const Scratch scratch;
  const auto load = [&](const std::vector<std::vector<int>>& pictures) {
    for (size_t i = 0; i < pictures.size(); ++i) {
      scratch.write(fmt::format("d/a/{}.png", i), deep_png(pictures[i]));
    }
    return load_dots(scratch / "d", std::nullopt);
  };
  CHECK(shades_by_class(load({{4000}, {40'000}})) == "a 15 156");
  CHECK(shades_by_class(load({{100}, {150}, {355}})) == "a 0 50 255");
  CHECK(shades_by_class(load({{9000}, {9050}, {9255}, {65'535}})) == "a 0 50 255 255");

  std::vector<int> with_hot_pixel(100, 9100);
  with_hot_pixel[0] = 60'000;
  CHECK_ERROR("between 9000 and 9255", load({{9000}, {9050}, {9255}, with_hot_pixel}));
  CHECK_ERROR("between 20 and 200", read_picture(scratch.write("dark.png", deep_png({20, 200}))));
}

TEST_CASE("padding in a JPEG changes neither its pixels nor its orientation") {
  for (const std::string name : {"baseline.jpg", "progressive.jpg",
#ifndef WICK_HEADER_ONLY_DEPENDENCIES
                                 "exif-6.jpg"
#endif
       }) {
    const std::string plain = picture(name);
    for (const std::string& padding :
         {"\xff\xff\xff"s, "\0\0\0"s, "spare bytes \xff\0 and \xff\0 more"s}) {
      for (const std::string marker :
           {"\xff\xe0", "\xff\xdb", "\xff\xc4", "\xff\xda", "\xff\xd9"}) {
        CAPTURE(name);
        CAPTURE(padding);
        CHECK(decode(std::string(plain).insert(plain.rfind(marker), padding)) == decode(plain));
      }
    }
  }
}

TEST_CASE("a sound file of a kind that wick cannot read is not called damaged") {
  CHECK_ERROR("p is a BMP with run-length compression, which wick cannot read",
              decode(picture("colour.bmp").replace(30, 1, "\1")));
  std::string jpeg = picture("baseline.jpg");
  const size_t frame = jpeg.find("\xff\xc0");
  CHECK_ERROR("more than 8 bits", decode(std::string(jpeg).replace(frame + 4, 1, "\x0c")));
  CHECK_ERROR("arithmetic coding", decode(jpeg.replace(frame + 1, 1, "\xc9")));
}

#ifndef WICK_HEADER_ONLY_DEPENDENCIES
TEST_CASE("a flipped bit in a PNG never gives other pixels") {
  const std::string good = picture("palette.png");
  const Pixels right = decode(good);
  Random random(3);
  int refused = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes = good;
    bytes[24 + random.below(std::ssize(bytes) - 24)] ^= 1;
    if (error_of([&] { CHECK(decode(bytes) == right); }) != "no error") ++refused;
  }
  CHECK(refused > 150);
}
#endif

TEST_CASE("a fingerprint depends on the pixels alone") {
  const auto fingerprint = [](const std::string& name, int64_t size, const char* decoder = "") {
    Pixels pixels(size * size);
    return data::decode_picture(picture(name), name, size, 1, pixels, {},
                                data::conventions_named(decoder))
        .fingerprint.pixels;
  };
  // Model files store fingerprints, so the number must never change.
  CHECK(fingerprint("colour.png", 32) == 0xe4a65d0d39b7d4b9U);
  CHECK(fingerprint("colour.bmp", 5) == fingerprint("colour.png", 32));
  CHECK(fingerprint("colour.ppm", 40, "0.1.0") == fingerprint("colour.png", 32));
  CHECK(fingerprint("grey.png", 32) != fingerprint("colour.png", 32));
}

}  // namespace
}  // namespace wick::test
