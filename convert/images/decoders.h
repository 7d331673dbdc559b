// The decoders behind DecodeImage. Both throw a Failure.
#pragma once

#include <string>
#include <string_view>

#include "convert/images/image.h"

namespace tiercel::io {

inline constexpr std::string_view kExifSignature{"Exif\0\0", 6};

struct StoredImage {
  Image image;
  std::string exif;  // Empty, or starts with kExifSignature.
};

StoredImage DecodePng(std::string_view bytes, Steps& steps);
StoredImage DecodeJpeg(std::string_view bytes, Steps& steps);

}  // namespace tiercel::io
