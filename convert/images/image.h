#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tiercel::io {

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Size&) const = default;
  std::string Text() const { return std::to_string(height) + "x" + std::to_string(width); }
};

// 8-bit grey or RGB pixels, row by row.
struct Image {
  Image() = default;
  // Throws a Failure for a size that no photograph has, before taking the memory.
  Image(Size size, int channels);

  uint8_t* Pixel(int64_t y, int64_t x) { return &pixels[(y * size.width + x) * channels]; }
  const uint8_t* Pixel(int64_t y, int64_t x) const {
    return &pixels[(y * size.width + x) * channels];
  }

  Size size;
  int channels = 0;
  std::vector<uint8_t> pixels;
};

// What was done to an image, in order, in words for the user.
using Steps = std::vector<std::string>;

bool IsImage(std::string_view bytes);

// Decodes a PNG or JPEG file as a viewer shows it: upright, with transparency laid on white.
// Like the loaders that models are trained with, it ignores gamma and colour profiles.
// Throws a Failure that says what is wrong.
Image DecodeImage(std::string_view bytes, Steps& steps);

}  // namespace tiercel::io
