// The decoders behind DecodePicture. Both throw a Failure.
#pragma once

#include <string>
#include <string_view>

#include "convert/images/image.h"

namespace tiercel::io {

inline constexpr std::string_view kExifSignature{"Exif\0\0", 6};

struct StoredPicture {
  Picture picture;
  std::string exif;  // Empty, or starts with kExifSignature.
};

StoredPicture DecodePng(std::string_view bytes, Steps& steps);
StoredPicture DecodeJpeg(std::string_view bytes, Steps& steps);

}  // namespace tiercel::io
