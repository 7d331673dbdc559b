#include <png.h>

#include <algorithm>

#include "convert/arrays/errors.h"
#include "convert/images/decoders.h"

namespace tiercel::io {
namespace {

[[noreturn]] void ThrowError(png_struct* /*png*/, const char* message) {
  throw Failure(std::string("cannot decode the PNG file: ") + message);
}

// libpng warns of oddities in chunks that do not touch the pixels.
void IgnoreWarning(png_struct* /*png*/, const char* /*message*/) {}

void ReadBytes(png_struct* png, png_byte* destination, size_t size) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.size() < size) png_error(png, "it is cut short");
  std::copy_n(rest.data(), size, destination);
  rest.remove_prefix(size);
}

struct Reader {
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_struct* png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, ThrowError, IgnoreWarning);
  png_info* info = png_create_info_struct(png);
};

Image LayOnWhite(const Image& source, Steps& steps) {
  Image opaque(source.size, source.channels - 1);
  bool any_transparent = false;
  uint8_t* out = opaque.pixels.data();
  for (size_t i = 0; i < source.pixels.size(); i += source.channels) {
    const int alpha = source.pixels[i + opaque.channels];
    any_transparent |= alpha != 255;
    for (int c = 0; c < opaque.channels; ++c) {
      *out++ = (source.pixels[i + c] * alpha + 255 * (255 - alpha) + 127) / 255;
    }
  }
  if (any_transparent) steps.emplace_back("laid on white");
  return opaque;
}

}  // namespace

StoredImage DecodePng(std::string_view bytes, Steps& steps) {
  const Reader reader;
  png_struct* const png = reader.png;
  png_info* const info = reader.info;
  if (info == nullptr) throw Failure("cannot start the PNG decoder");
  png_set_read_fn(png, &bytes, ReadBytes);
  png_read_info(png, info);
  const Size size{png_get_image_height(png, info), png_get_image_width(png, info)};
  steps.push_back("PNG " + size.Text());
  if (png_get_bit_depth(png, info) == 16) steps.emplace_back("16 bits scaled to 8");
  png_set_expand(png);
  png_set_scale_16(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  StoredImage stored{Image(size, png_get_channels(png, info)), ""};
  for (int pass = 0; pass < passes; ++pass) {
    for (int64_t y = 0; y < size.height; ++y) png_read_row(png, stored.image.Pixel(y, 0), nullptr);
  }
  png_read_end(png, info);
  if (stored.image.channels % 2 == 0) stored.image = LayOnWhite(stored.image, steps);

  png_uint_32 exif_size = 0;
  png_byte* exif = nullptr;
  if (png_get_eXIf_1(png, info, &exif_size, &exif) != 0) {
    stored.exif = std::string(kExifSignature) + std::string(exif, exif + exif_size);
  }
  return stored;
}

}  // namespace tiercel::io
