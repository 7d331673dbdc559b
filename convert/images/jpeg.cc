// clang-format off
#include <cstdio>  // jpeglib.h uses FILE without declaring it.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <memory>

#include "convert/arrays/errors.h"
#include "convert/images/decoders.h"

namespace tiercel::io {
namespace {

[[noreturn]] void ThrowError(jpeg_common_struct* decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  throw Failure(std::string("cannot decode the JPEG file: ") + message.data());
}

// libjpeg only warns when it makes up missing pixels. Its other warnings are about quirks that
// cameras and editors often leave, and that lose nothing.
void ThrowIfPixelsAreLost(jpeg_common_struct* decoder, int /*level*/) {
  const int code = decoder->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_MUST_RESYNC) {
    ThrowError(decoder);
  }
}

// Adobe's convention, which every writer follows, stores each ink inverted.
Image InksToRgb(const Image& inks) {
  Image rgb(inks.size, 3);
  uint8_t* out = rgb.pixels.data();
  for (size_t i = 0; i < inks.pixels.size(); i += 4) {
    for (int c = 0; c < 3; ++c) *out++ = (inks.pixels[i + c] * inks.pixels[i + 3] + 127) / 255;
  }
  return rgb;
}

std::string FindExif(const jpeg_marker_struct* marker) {
  for (; marker != nullptr; marker = marker->next) {
    std::string data(marker->data, marker->data + marker->data_length);
    if (data.starts_with(kExifSignature)) return data;
  }
  return "";
}

}  // namespace

StoredImage DecodeJpeg(std::string_view bytes, Steps& steps) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = ThrowError;
  errors.emit_message = ThrowIfPixelsAreLost;
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, void (*)(jpeg_decompress_struct*)> cleanup(
      &decoder, jpeg_destroy_decompress);

  jpeg_mem_src(&decoder, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&decoder, TRUE);
  const int channels = decoder.num_components;
  if (channels != 1 && channels != 3 && channels != 4) {
    throw Failure("expected a JPEG file of 1, 3 or 4 channels, found " + std::to_string(channels));
  }
  StoredImage stored{Image({decoder.image_height, decoder.image_width}, channels),
                     FindExif(decoder.marker_list)};
  steps.push_back("JPEG " + stored.image.size.Text());
  jpeg_start_decompress(&decoder);
  while (decoder.output_scanline < decoder.output_height) {
    uint8_t* row = stored.image.Pixel(decoder.output_scanline, 0);
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  if (channels == 4) {
    steps.emplace_back("CMYK to RGB");
    stored.image = InksToRgb(stored.image);
  }
  return stored;
}

}  // namespace tiercel::io
